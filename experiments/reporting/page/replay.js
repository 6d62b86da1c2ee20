"use strict";
(() => {
  const data = JSON.parse(document.getElementById("replay-data").textContent);
  const [canvas, slider, clock, play, choice] = ["replay", "time", "clock", "play", "run"].map((id) =>
    document.getElementById(id),
  );
  const pen = canvas.getContext("2d");
  const [length, width, height] = data.size;
  const side = Math.max(length, width);
  // At true scale a swarm is flat.
  const stretch = Math.max(1, Math.round((0.15 * side) / Math.max(height, side / 200)));
  let turn = 0.5;
  let tilt = 0.5;
  let timer = null;

  document.getElementById("stretch").textContent = stretch;
  slider.max = data.frames.length - 1;
  for (const run of data.runs) choice.add(new Option(run.name));

  function project(x, y, z) {
    const east = (x - length / 2) / side;
    const north = (y - width / 2) / side;
    const depth = east * Math.sin(turn) + north * Math.cos(turn);
    const up = depth * Math.sin(tilt) + ((z * stretch) / side) * Math.cos(tilt);
    const scale = (0.54 * canvas.width) / (1 + 0.25 * depth * Math.cos(tilt));
    const across = east * Math.cos(turn) - north * Math.sin(turn);
    return [canvas.width / 2 + scale * across, 0.53 * canvas.height - scale * up];
  }

  function lines(pairs, colour, thickness) {
    pen.beginPath();
    for (const [from, to] of pairs) {
      pen.moveTo(...from);
      pen.lineTo(...to);
    }
    pen.strokeStyle = colour;
    pen.lineWidth = thickness;
    pen.stroke();
  }

  function marker([x, y], corners, radius, colour, filled) {
    pen.beginPath();
    for (let corner = 0; corner < corners; corner++) {
      const angle = (2 * Math.PI * corner) / corners;
      pen.lineTo(x + radius * Math.sin(angle), y - radius * Math.cos(angle));
    }
    pen.closePath();
    pen.fillStyle = filled ? colour : "white";
    pen.strokeStyle = colour;
    pen.lineWidth = 3;
    pen.fill();
    pen.stroke();
  }

  function draw() {
    const second = slider.value * data.step;
    const frame = data.frames[slider.value];
    const run = data.runs[choice.selectedIndex];
    const places = Array.from({ length: frame.length / 3 }, (_, node) => frame.slice(3 * node, 3 * node + 3));
    const points = places.map((place) => project(...place));
    const grid = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => [
      [project(share * length, 0, 0), project(share * length, width, 0)],
      [project(0, share * width, 0), project(length, share * width, 0)],
    ]);
    const down = new Set(data.faults.filter(([, from, to]) => from <= second && second < to).map(([node]) => node));
    const links = [];
    places.forEach(([x, y, z], node) => {
      for (let other = 0; other < node; other++) {
        if (down.has(node) || down.has(other)) continue;
        const [u, v, w] = places[other];
        if (Math.hypot(x - u, y - v, z - w) <= data.range) links.push([points[node], points[other]]);
      }
    });
    pen.clearRect(0, 0, canvas.width, canvas.height);
    lines(grid, "#cccccc", 2);
    lines(places.map(([x, y], node) => [points[node], project(x, y, 0)]), "#dddddd", 1.5);
    lines(links, "#56b4e999", 1.5);
    const radius = Math.max(3, Math.min(9, 70 / Math.sqrt(points.length)));
    points.forEach((point, node) => {
      if (node === 0) marker(point, 4, 1.7 * radius, "#000000", true);
      else if (down.has(node)) marker(point, 16, radius, "#bbbbbb", true);
      else if (run.attackers.includes(node)) {
        marker(point, 3, 1.5 * radius, "#d55e00", run.start <= second && second < run.stop);
      } else marker(point, 16, radius, "#0072b2", data.ends.includes(node));
    });
    clock.textContent = `${second} s, ${links.length} links`;
  }

  slider.addEventListener("input", draw);
  choice.addEventListener("change", draw);
  canvas.addEventListener("pointermove", (event) => {
    if (!event.buttons) return;
    turn += event.movementX / 200;
    tilt = Math.min(Math.PI / 2, Math.max(0, tilt + event.movementY / 200));
    draw();
  });
  play.addEventListener("click", () => {
    clearInterval(timer);
    timer = timer ? null : setInterval(() => {
      slider.value = (Number(slider.value) + 1) % data.frames.length;
      draw();
    }, 80);
    play.textContent = timer ? "Pause" : "Play";
  });
  draw();
})();
