"use strict";
(() => {
  const byId = (id) => document.getElementById(id);
  const { runs, causes } = JSON.parse(byId("replay-data").textContent);
  const [swarm, timeline, slider, runChoice, nodeChoice] = ["swarm", "timeline", "time", "run", "node"].map(byId);
  const START = { turn: 0.45, tilt: 0.65, zoom: 1, x: 0, y: 0 };
  const MARGIN = 26;
  const AXIS = 34;
  const view = { ...START };
  let run, colour, points, timer;

  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const groups = (flat, size) => Array.from({ length: flat.length / size }, (_, n) => flat.slice(n * size, (n + 1) * size));
  const during = (spans, second) => (spans ?? []).filter(([from, to]) => from <= second && second < to);
  const nameOf = (node) => (node ? `UAV ${node}` : "The ground station");
  const whole = (count) => count.toLocaleString("en");

  function readColours() {
    const probe = byId("clock");
    const names = ["ink", "paper", "soft", "rule", "blue", "orange", "green", "red", "purple"];
    colour = Object.fromEntries(names.map((name) => {
      probe.style.color = `var(--${name})`;
      return [name, getComputedStyle(probe).color];
    }));
    probe.style.color = "";
  }

  function penOf(canvas) {
    [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((size) => size * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "12px system-ui, sans-serif", lineCap: "round", lineJoin: "round" });
    return pen;
  }

  function paint(pen, { stroke, fill, width = 1.5, alpha = 1, dashes = [] }) {
    Object.assign(pen, { strokeStyle: colour[stroke], fillStyle: colour[fill], lineWidth: width, globalAlpha: alpha });
    pen.setLineDash(dashes);
    if (fill) pen.fill();
    if (stroke) pen.stroke();
    pen.globalAlpha = 1;
    pen.setLineDash([]);
  }

  function line(pen, corners, style) {
    pen.beginPath();
    for (const corner of corners) pen.lineTo(...corner);
    paint(pen, style);
  }

  function shape(pen, [x, y], corners, radius, style, turn = 0) {
    pen.beginPath();
    if (!corners) pen.arc(x, y, radius, 0, 2 * Math.PI);
    for (let corner = 0; corner < corners; corner++) {
      const angle = (2 * Math.PI * corner) / corners + turn;
      pen.lineTo(x + radius * Math.sin(angle), y - radius * Math.cos(angle));
    }
    pen.closePath();
    paint(pen, style);
  }

  function write(pen, text, x, y, tone = "soft", align = "left") {
    Object.assign(pen, { textAlign: align, strokeStyle: colour.paper, fillStyle: colour[tone], lineWidth: 3 });
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }

  function arrow(pen, from, to, style) {
    line(pen, [from, to], style);
    const head = [0, 1].map((axis) => 0.4 * from[axis] + 0.6 * to[axis]);
    const turn = Math.atan2(to[0] - from[0], from[1] - to[1]);
    shape(pen, head, 3, 2.5 + style.width, { fill: style.stroke, alpha: style.alpha }, turn);
  }

  // Each mark, as the swarm and its key draw it. A mark between two nodes takes both places.
  const marks = {
    ground: (pen, at, size) => shape(pen, at, 4, 1.7 * size, { fill: "ink" }),
    uav: (pen, at, size) => shape(pen, at, 0, size, { stroke: "blue", fill: "paper" }),
    end: (pen, at, size) => shape(pen, at, 0, size, { stroke: "blue", fill: "blue" }),
    down: (pen, at, size) => shape(pen, at, 0, size, { fill: "soft", alpha: 0.5 }),
    waiting: (pen, at, size) => shape(pen, at, 3, 1.6 * size, { stroke: "orange", fill: "paper" }),
    attacker: (pen, at, size) => shape(pen, at, 3, 1.6 * size, { stroke: "orange", fill: "orange" }),
    accused: (pen, at, size) => shape(pen, at, 4, 2 * size + 5, { stroke: "purple", width: 2 }, Math.PI / 4),
    isolated: (pen, [x, y], size) => {
      const reach = 1.4 * size + 4;
      for (const side of [-1, 1]) line(pen, [[x - reach, y - side * reach], [x + reach, y + side * reach]], { stroke: "purple", width: 2.5 });
    },
    lost: (pen, at, size) => shape(pen, at, 0, size, { fill: "red", alpha: 0.3 }),
    requests: (pen, at, size, tone = "soft") => {
      for (const share of [0.6, 1]) shape(pen, at, 0, share * size, { stroke: tone, width: 1, alpha: 0.7 });
    },
    jamming: (pen, outline) => line(pen, outline, { stroke: "orange", fill: "orange", alpha: 0.16 }),
    hops: (pen, from, to, width) => arrow(pen, from, to, { stroke: "green", width, alpha: 0.85 }),
    junk: (pen, from, to, width) => arrow(pen, from, to, { stroke: "orange", width, alpha: 0.7 }),
    offers: (pen, from, to) => line(pen, [from, to], { stroke: "orange", width: 1.2, dashes: [2, 4] }),
    tunnels: (pen, from, to) => line(pen, [from, to], { stroke: "orange", width: 4, dashes: [10, 8] }),
  };

  function drawKey() {
    const has = (frames) => frames.some((frame) => frame.length);
    const [at, from, to] = [[13, 11], [2, 11], [24, 11]];
    const entries = [
      ["ground station", true, "ground", at, 4.5],
      ["UAV", true, "uav", at, 4.5],
      ["UAV at a flow's end", true, "end", at, 4.5],
      ["down", run.faults.length, "down", at, 4.5],
      ["attacker, idle", run.attack?.[0] > 0, "waiting", at, 4.5],
      ["attacker", run.attack, "attacker", at, 4.5],
      ["data", true, "hops", from, to, 2],
      ["packets lost here so far", true, "lost", at, 9],
      ["route requests", has(run.requests), "requests", at, 9],
      ["an attacker's route offer", has(run.offers), "offers", from, to],
      ["made-up data", has(run.junk), "junk", from, to, 2],
      ["tunnel", run.tunnels.length, "tunnels", from, to],
      ["jammed", has(run.jamming), "jamming", [[2, 3], [24, 3], [24, 19], [2, 19]]],
      ["accused", run.accusations?.length, "accused", at, 3],
      ["isolated", run.isolations?.length, "isolated", at, 2],
    ];
    byId("key").replaceChildren();
    for (const [words, , mark, ...place] of entries.filter(([, isUsed]) => isUsed)) {
      const [item, canvas] = ["li", "canvas"].map((tag) => document.createElement(tag));
      item.append(canvas, ` ${words}`);
      byId("key").append(item);
      marks[mark](penOf(canvas), ...place);
    }
  }

  // At true scale a swarm is flat.
  const stretch = () => Math.max(1, Math.round((0.12 * Math.max(...run.size)) / Math.max(run.size[2], Math.max(...run.size) / 200)));

  function projection() {
    const [length, width, height] = run.size;
    const tall = stretch();
    function turned(x, y, z) {
      const [east, north] = [x - length / 2, y - width / 2];
      const depth = east * Math.sin(view.turn) + north * Math.cos(view.turn);
      const up = depth * Math.sin(view.tilt) + (z - height / 2) * tall * Math.cos(view.tilt);
      return [east * Math.cos(view.turn) - north * Math.sin(view.turn), -up];
    }
    const corners = [0, length].flatMap((x) => [0, width].flatMap((y) => [0, height].map((z) => turned(x, y, z))));
    const room = [swarm.clientWidth / 2, swarm.clientHeight / 2];
    const fits = room.map((half, axis) => (half - MARGIN) / Math.max(1, ...corners.map((corner) => corner[axis])));
    const scale = view.zoom * Math.min(...fits);
    return (...place) => turned(...place).map((value, axis) => room[axis] + scale * value + view.zoom * (axis ? view.y : view.x));
  }

  function lossesUntil(frame) {
    const lost = run.places[0].filter((_, n) => n % 3 === 0).map(() => causes.map(() => 0));
    for (const [node, cause, count] of groups(run.losses.slice(0, frame + 1).flat(), 3)) lost[node][cause] += count;
    return lost;
  }

  const byCause = (counts) => counts.flatMap((count, n) => (count ? [`${whole(count)} ${causes[n]}`] : [])).join(", ");

  function drawSwarm(frame, lost) {
    const [pen, project, second] = [penOf(swarm), projection(), run.times[frame]];
    const places = groups(run.places[frame], 3);
    const [length, width] = run.size;
    const seconds = run.times[1];
    const size = Math.max(2, Math.min(5, (swarm.clientWidth / 22 / Math.sqrt(places.length)) * Math.sqrt(view.zoom) + 1));
    const nodesIn = (spans) => new Set(during(spans, second).map(([, , node]) => node));
    const [down, accused, isolated] = [run.faults, run.accusations, run.isolations].map(nodesIn);
    const isAttacking = run.attack && during([run.attack], second).length > 0;
    points = places.map((place) => project(...place));

    for (const share of [0, 0.25, 0.5, 0.75, 1]) {
      line(pen, [project(share * length, 0, 0), project(share * length, width, 0)], { stroke: "rule", width: 1 });
      line(pen, [project(0, share * width, 0), project(length, share * width, 0)], { stroke: "rule", width: 1 });
    }
    places.forEach(([x, y], node) => line(pen, [points[node], project(x, y, 0)], { stroke: "rule", width: 1 }));
    for (const [node] of groups(run.jamming[frame], 2)) {
      const [x, y, z] = places[node];
      const angles = Array.from({ length: 49 }, (_, n) => (n * Math.PI) / 24);
      marks.jamming(pen, angles.map((angle) => project(x + run.range * Math.cos(angle), y + run.range * Math.sin(angle), z)));
    }
    const totals = lost.map(sum);
    const perPacket = Math.min(swarm.clientWidth / 9, 70) / Math.sqrt(Math.max(sum(run.sent), 1));
    totals.forEach((count, node) => count && marks.lost(pen, points[node], Math.hypot(size, perPacket * Math.sqrt(count))));
    for (const [node, count] of groups(run.requests[frame], 2)) {
      const tone = isAttacking && run.attackers.includes(node) ? "orange" : "soft";
      marks.requests(pen, points[node], size + Math.min(45, 10 * Math.sqrt(count / seconds)), tone);
    }
    for (const [, , from, to] of during(run.tunnels, second)) marks.tunnels(pen, points[from], points[to]);
    for (const kind of ["offers", "junk", "hops"]) {
      for (const [from, to, count] of groups(run[kind][frame], 3)) {
        marks[kind](pen, points[from], points[to], Math.min(5, 0.6 + Math.log2(1 + count / seconds)));
      }
    }
    points.forEach((point, node) => {
      const honest = run.ends.includes(node) ? "end" : "uav";
      const role = run.attackers.includes(node) ? (isAttacking ? "attacker" : "waiting") : honest;
      marks[node ? (down.has(node) ? "down" : role) : "ground"](pen, point, size);
      if (accused.has(node)) marks.accused(pen, point, size);
      if (isolated.has(node)) marks.isolated(pen, point, size);
      if (nodeChoice.value === String(node)) shape(pen, point, 0, 3 * size + 5, { stroke: "ink", dashes: [3, 3] });
    });
    const taken = points.map(([x, y]) => [x - size, y - size, x + size, y + size]);
    function label(text, x, y, tone, mustShow) {
      const half = pen.measureText(text).width / 2;
      const box = [x - half, y - 10, x + half, y + 1];
      const overlaps = (other) => box[0] < other[2] && other[0] < box[2] && box[1] < other[3] && other[1] < box[3];
      if (!mustShow && taken.some(overlaps)) return;
      taken.push(box);
      write(pen, text, x, y, tone, "center");
    }
    const isMarked = (node) => accused.has(node) || nodeChoice.value === String(node);
    points.forEach(([x, y], node) => {
      if (isMarked(node)) label(node, x + size + 12, y - size - 8, "ink", true);
      if (totals[node] > 0.08 * sum(totals)) label(`−${whole(totals[node])}`, x, y + 2 * size + 16, "red", true);
    });
    if (points.length < (swarm.clientWidth / 6) * view.zoom ** 2) {
      points.forEach(([x, y], node) => isMarked(node) || label(node, x + size + 7, y - size - 2, "soft"));
    }
    write(pen, `${whole(length)} m by ${whole(width)} m; heights × ${stretch()}`, 8, swarm.clientHeight - 8);
  }

  function drawTimeline(frame) {
    const pen = penOf(timeline);
    const [width, end] = [timeline.clientWidth - AXIS - 8, run.times.at(-1)];
    const x = (second) => AXIS + (width * Math.min(second, end)) / end;
    const strips = run.scores?.length ? 2 : 1;
    const pitch = (timeline.clientHeight - 20) / strips;
    const y = (strip, value) => (strip + 1) * pitch - (pitch - 24) * value;
    const band = (from, to, top, bottom, style) => line(pen, [[x(from), top], [x(to), top], [x(to), bottom], [x(from), bottom]], style);
    for (let strip = 0; strip < strips; strip++) {
      if (run.attack) band(...run.attack, y(strip, 1), y(strip, 0), { fill: "orange", alpha: 0.12 });
      for (const value of [0, 1]) {
        line(pen, [[x(0), y(strip, value)], [x(end), y(strip, value)]], { stroke: "rule", width: 1 });
        write(pen, value, AXIS - 8, y(strip, value) + 4, "soft", "right");
      }
    }
    const reach = Math.max(1, Math.round(5 / run.times[1]));
    const recent = (counts, n) => sum(counts.slice(Math.max(0, n + 1 - reach), n + 1));
    const delivery = run.times.flatMap((second, n) => (recent(run.sent, n) ? [[x(second), y(0, recent(run.arrived, n) / recent(run.sent, n))]] : []));
    line(pen, delivery, { stroke: "green", width: 2 });
    write(pen, "Share of packets delivered", AXIS, y(0, 1) - 6, "green");
    if (run.attack) {
      line(pen, [[x(run.attack[0]), y(0, 1)], [x(run.attack[0]), y(strips - 1, 0)]], { stroke: "orange", width: 2 });
      write(pen, `attack from ${Number(run.attack[0].toFixed(1))} s`, x(end), y(0, 1) - 6, "orange", "right");
    }
    if (strips > 1) {
      for (const second of run.alarms) band(second - run.window, second, y(1, 0) - 5, y(1, 0), { fill: "purple" });
      line(pen, [[x(0), y(1, run.threshold)], [x(end), y(1, run.threshold)]], { stroke: "soft", width: 1, dashes: [4, 4] });
      line(pen, run.scores.map(([second, score]) => [x(second), y(1, score)]), { stroke: "purple", width: 2 });
      const name = run.detector.length > 16 ? "the detector" : run.detector;
      write(pen, `Score of ${name}; alarms above the dashes`, AXIS, y(1, 1) - 6, "purple");
    }
    for (const [share, align] of [[0, "left"], [0.5, "center"], [1, "right"]]) {
      write(pen, `${whole(share * end)} s`, x(share * end), timeline.clientHeight - 4, "soft", align);
    }
    line(pen, [[x(run.times[frame]), y(0, 1)], [x(run.times[frame]), y(strips - 1, 0)]], { stroke: "ink" });
  }

  function aboutNode(second, lost) {
    if (nodeChoice.value === "") return "Click a node, or choose one, to see what it lost and why it is accused.";
    const node = Number(nodeChoice.value);
    const own = (spans) => (spans ?? []).filter(([from, , other]) => other === node && from <= second);
    const [accusation, isolation] = [own(run.accusations).at(-1), own(run.isolations).at(-1)];
    const words = [`${nameOf(node)} is ${run.attackers.includes(node) ? "an attacker" : "honest"}.`];
    if (during(own(run.faults), second).length) words.push("It is down.");
    words.push(`Packets lost here so far: ${whole(sum(lost[node]))}${sum(lost[node]) ? ` (${byCause(lost[node])})` : ""}.`);
    if (accusation) {
      const [from, to, , suspicion, reason] = accusation;
      const when = second < to ? "accuses it" : `last accused it at ${from} s`;
      words.push(`${run.detector} ${when}, with a suspicion of ${suspicion.toFixed(2)} out of 1.`, reason && `Reason: ${reason}.`);
    } else if (run.detector) words.push(`${run.detector} has not accused it.`);
    if (isolation) words.push(`It was isolated at ${isolation[0]} s for ${Math.round(isolation[1] - isolation[0])} s.`);
    return words.join(" ");
  }

  function draw() {
    const frame = Number(slider.value);
    const [second, lost] = [run.times[frame], lossesUntil(frame)];
    drawSwarm(frame, lost);
    drawTimeline(frame);
    const totals = causes.map((_, cause) => sum(lost.map((counts) => counts[cause])));
    const sent = sum(run.sent.slice(0, frame + 1));
    byId("clock").textContent = `${second} s`;
    byId("losses").textContent = `Lost so far: ${whole(sum(totals))} of ${whole(sent)} packets${sum(totals) ? ` (${byCause(totals)})` : ""}.`;
    byId("about-node").textContent = aboutNode(second, lost);
  }

  function chooseRun() {
    run = runs[runChoice.selectedIndex];
    slider.max = run.times.length - 1;
    const shown = Math.min((run.attack?.[0] ?? 0) + 45, 0.75 * run.times.at(-1) + 0.25 * (run.attack?.[0] ?? 0));
    slider.value = run.times.findIndex((second) => second >= shown);
    const nodes = groups(run.places[0], 3).map((_, node) => new Option(nameOf(node), node));
    nodeChoice.replaceChildren(new Option("Choose a node", ""), ...nodes);
    byId("about-run").textContent = run.note;
    drawKey();
    draw();
  }

  function change(changes) {
    Object.assign(view, changes);
    view.tilt = Math.min(Math.PI / 2, Math.max(0, view.tilt));
    view.zoom = Math.min(32, Math.max(1, view.zoom));
    draw();
  }

  function zoom(factor) {
    const chosen = factor > 1 && points[nodeChoice.value];
    const [x, y] = chosen ? [swarm.clientWidth / 2 - chosen[0], swarm.clientHeight / 2 - chosen[1]] : [0, 0];
    change({ zoom: view.zoom * factor, x: view.x + x / view.zoom, y: view.y + y / view.zoom });
  }

  function drag(x, y, moves) {
    change(moves ? { x: view.x + x / view.zoom, y: view.y + y / view.zoom } : { turn: view.turn + x / 200, tilt: view.tilt + y / 200 });
  }

  function step(frames) {
    slider.value = (Number(slider.value) + frames + run.times.length) % run.times.length;
    draw();
  }

  function play() {
    clearInterval(timer);
    timer = timer ? null : setInterval(step, 160, 1);
    byId("play").textContent = timer ? "Pause" : "Play";
  }

  const [zoomIn, zoomOut, reset] = [() => zoom(1.5), () => zoom(1 / 1.5), () => change(START)];
  const buttons = { play, reset, "zoom-in": zoomIn, "zoom-out": zoomOut, above: () => change({ turn: 0, tilt: Math.PI / 2 }) };
  const keys = { " ": play, "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: reset, ",": () => step(-1), ".": () => step(1) };
  const arrows = { ArrowLeft: [-25, 0], ArrowRight: [25, 0], ArrowUp: [0, -25], ArrowDown: [0, 25] };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
  swarm.addEventListener("keydown", (event) => {
    const action = event.key in arrows ? () => drag(...arrows[event.key], event.shiftKey) : keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  let dragged = 0;
  swarm.addEventListener("pointerdown", () => (dragged = 0));
  swarm.addEventListener("pointermove", (event) => {
    if (!event.buttons) return;
    dragged += Math.hypot(event.movementX, event.movementY);
    drag(event.movementX, event.movementY, event.shiftKey);
  });
  swarm.addEventListener("click", (event) => {
    if (dragged > 6) return;
    const distances = points.map(([x, y]) => Math.hypot(x - event.offsetX, y - event.offsetY));
    const nearest = Math.min(...distances);
    nodeChoice.value = nearest < 24 ? distances.indexOf(nearest) : "";
    draw();
  });
  timeline.addEventListener("click", (event) => {
    slider.value = Math.round((slider.max * (event.offsetX - AXIS)) / (timeline.clientWidth - AXIS - 8));
    draw();
  });
  for (const control of [slider, nodeChoice]) control.addEventListener("input", draw);
  runChoice.addEventListener("change", chooseRun);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    readColours();
    drawKey();
    draw();
  });

  for (const { label } of runs) runChoice.add(new Option(label));
  readColours();
  chooseRun();
  new ResizeObserver(draw).observe(swarm);
})();
