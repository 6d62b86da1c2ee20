"""The experiment schema."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ...core import InputError
from ...core.section import AnyCase, Entry, OneOrMany, OrPercent, Section, plain_name, with_changes
from ...core.yaml_file import locate, read_mapping
from ...topologies import Scenario, load_scenario
from ...topologies.scenario import schema as scenarios
from ...topologies.scenario.own_classes import PluginList, with_classes_as_plugins

PRESETS = Path(__file__).parent / "presets"
Positive = Annotated[int, Field(ge=1)]
Clients = Positive | Literal["all"] | None


def _tasks() -> Any:
    """Imported late: the detectors bring scikit-learn, which checking a scenario does not need."""
    from ...detectors.tasks import catalogue

    return catalogue


class DetectorSpec(Entry):
    """A detector. Further keys are its own options."""

    type: str
    """A built-in detector, a model, a plug-in's name, or a class such as `sklearn.svm.SVC`."""
    name: str = ""
    """Its label in the results. Default: the type, with the options if the type occurs twice."""
    clients: Clients = None
    """Overrides `evaluation.clients`."""
    max_rows: Positive | None = None
    """Overrides `evaluation.max_rows`."""
    select: Annotated[Literal["chi2", "f_test", "mutual_information", "weighted", "rfe", "trees"], AnyCase] | None = (
        None
    )
    """A feature selector to put in front of it."""
    keep: Annotated[float, Field(gt=0), OrPercent] = 0.4
    """How many features that keeps, or below 1 their share."""
    unseen_attacks: bool = False
    """Also score each attack with a model that trained on no attack of its type, as the split `unseen_attack`."""

    @classmethod
    def _completed(cls, values: dict[str, Any]) -> dict[str, Any]:
        if isinstance(values.get("type"), str) and "." not in values["type"]:
            values["type"] = plain_name(values["type"])
        return values


class Robustness(Section):
    """Adversarial rows against each fitted detector. Every combination is tried."""

    epsilons: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1), OneOrMany] = (
        0.03,
        0.1,
        0.3,
        1.0,
    )
    """Largest change of a feature, in its standard deviations."""
    methods: Annotated[tuple[Annotated[Literal["fgsm", "bim"], AnyCase], ...], OneOrMany] = ("fgsm", "bim")
    """One step, or ten."""
    features: Annotated[tuple[Annotated[Literal["key", "all"], AnyCase], ...], OneOrMany] = ("key",)
    """The detector's ten best by DIFS, or all."""
    forms: Annotated[tuple[Annotated[Literal["free", "band", "counts"], AnyCase], ...], OneOrMany] = ("band", "counts")
    """`free`: only ε. `band`: also the row's cluster. `counts`: also whole numbers that keep their relations."""
    rows: Positive = 2000
    """Test rows attacked per model."""


class Evaluation(Section):
    """How detectors are trained and scored."""

    split: Annotated[
        tuple[Annotated[Literal["topology", "holdout", "random", "kfold", "time", "file"], AnyCase], ...], OneOrMany
    ] = ()
    """One or more. Default: `topology`; for a table, `file` or else `random` if it has no groups."""
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    """For `topology` and `kfold`. Default: 5, or one per topology if there are fewer."""
    test_share: Annotated[float, Field(gt=0, lt=1), OrPercent] = 0.2
    """For `holdout`, which tests once on this share of the topologies, and for `random` and `time`."""
    budget: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """False incidents per hour, for the task `detect`. Each detector's threshold is set for that many."""
    calibration_share: Annotated[float, Field(gt=0, lt=1), OrPercent] = 0.25
    """With `budget`: the share of training topologies that is held out. Its clean runs set the threshold."""
    smoothing: Annotated[int, Field(ge=1, le=1000)] = 3
    """With `budget`: the swarm's score is its mean over this many windows, up to the present one."""
    train_on: Annotated[Literal["pooled", "per_attack", "per_cell"], AnyCase] = "pooled"
    """One model for all cells, one per attack, or one per attack and ratio."""
    clients: Clients = None
    """UAVs whose rows are trained on, or `all`. Default: as many as the swarm has."""
    attack_skew: Annotated[float, Field(ge=0, le=1), OrPercent] = 0.0
    """Non-IID clients: each is dealt an attack, and loses this share of its training rows of the others."""
    max_rows: Positive | None = None
    """Most training rows for one model."""
    seeds: Annotated[int, Field(ge=1, le=100)] = 1
    """How often each training is repeated."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Decides the federation, random splits and the first training seed."""
    attackers_lie: bool = True
    """Whether attackers report what they did in the clean twin, and not their true counters."""
    over_swarm: bool = False
    """Whether updates and scores arrive only from nodes with a path to the ground station."""
    keep_order_columns: bool = False
    """Whether to train on a table's columns that only tell order or time."""
    robustness: Robustness | None = None
    """`{}` turns it on with its defaults."""


class Experiment(Section):
    """Data, detectors, and how to score them."""

    scenario: str | Scenario = "swarm50"
    """A preset, a file or a mapping."""
    dataset: str | None = None
    """An existing dataset's folder, in place of `scenario`."""
    task: Annotated[str, AnyCase, AfterValidator(lambda name: _tasks().task_named(name).name)] = "detect"
    """The question that detectors answer, such as `detect`, `classify`, `self` or `locate`."""
    detectors: Annotated[tuple[DetectorSpec, ...], Field(min_length=1), OneOrMany] = Field(
        default=("central",), validate_default=True
    )  # pyright: ignore[reportAssignmentType]
    """Names, or mappings with `type`. `majority` is always added."""
    evaluation: Evaluation = Field(default_factory=Evaluation)
    test_on: dict[Annotated[str, Field(pattern=r"^\w{1,60}$")], dict[str, Any]] = Field(default_factory=dict)
    """Named changes to the scenario. Detectors train on all of it, and are scored on new flights of each."""
    retrain: bool = False
    """With `test_on`: also train on further flights of all those settings, and score that."""
    freeze: bool = False
    """Freeze the dataset with this `evaluation` before training, so that results cite its content id."""
    plugins: PluginList = ()
    """Python files or modules with your own attacks and detectors."""
    published: str | None = None
    """A CSV file of other people's figures, to be shown beside the results."""

    @model_validator(mode="before")
    @classmethod
    def _name_classes(cls, given: Any) -> Any:
        return with_classes_as_plugins(given, "detectors")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.evaluation.train_on != "pooled" and _tasks().task_named(self.task).needs_pooled_training:
            raise ValueError(f"the task `{self.task}` needs `train_on: pooled`, as a model must see every attack")
        if self.evaluation.train_on != "pooled" and self.evaluation.attack_skew:
            raise ValueError("attack_skew needs `train_on: pooled`, as it deals several attacks out to the clients")
        if self.evaluation.budget and not _tasks().task_named(self.task).takes_budget:
            raise ValueError(
                f"evaluation.budget counts the swarm's alarms, so it needs the task `detect`, not `{self.task}`"
            )
        if self.evaluation.budget and (cuts := sorted(set(self.evaluation.split) - {"topology", "holdout"})):
            raise ValueError(
                f"evaluation.budget counts incidents in whole runs, which the split `{cuts[0]}` does not give; "
                "use `holdout` or `topology`"
            )
        if self.evaluation.train_on != "pooled" and any(spec.unseen_attacks for spec in self.detectors):
            raise ValueError("unseen_attacks needs `train_on: pooled`, as its models train on all other attacks")
        if any(spec.name == "majority" != spec.type for spec in self.detectors):
            raise ValueError("detectors: the name 'majority' is kept for the score of knowing nothing")
        for label, count in Counter(self.labels).items():
            if count > 1:
                raise ValueError(f"detectors: {label!r} is listed twice; give each a `name` of its own")
        return self

    @property
    def labels(self) -> list[str]:
        types = Counter(spec.type for spec in self.detectors if not spec.name)

        def label(spec: DetectorSpec) -> str:
            options = spec.model_dump(exclude={"type", "unseen_attacks"}, exclude_defaults=True)
            if spec.name or types[spec.type] == 1 or not options:
                return spec.name or spec.type
            return f"{spec.type}({', '.join(f'{key}={value}' for key, value in options.items())})"

        return [label(spec) for spec in self.detectors]

    @property
    def contestants(self) -> dict[str, DetectorSpec]:
        """By label, with the chance row last."""
        return dict(zip(self.labels, self.detectors, strict=True)) | {"majority": DetectorSpec(type="majority")}


ExperimentLike = Experiment | Mapping[str, Any] | str | Path


def read_file(source: str | Path) -> tuple[dict[str, Any], Path]:
    """The keys of an experiment or scenario file or preset, and the folder that its paths start from."""
    path = locate(source, (PRESETS, scenarios.PRESETS), "experiment")
    return read_mapping(path), path.parent


def is_scenario(values: Mapping[str, Any]) -> bool:
    return not values.keys() & (Experiment.model_fields.keys() - Scenario.model_fields.keys())


def load_experiment(source: ExperimentLike, changes: Mapping[str, Any] | None = None) -> Experiment:
    """An experiment with its scenario read in. A scenario alone gets the default detector.

    `changes` sets dotted keys of the experiment, and any others in its scenario.
    """
    name, folder = "experiment", Path()
    values: dict[str, Any]
    if isinstance(source, Experiment):
        values = source.model_dump(exclude_unset=True)
    elif isinstance(source, Mapping):
        values = {str(key).lower(): value for key, value in source.items()}
    else:
        name, (values, folder) = str(source), read_file(source)
    if values and is_scenario(values):
        values = {"scenario": Scenario.parse(values, name)}
    if values.get("scenario") and values.get("dataset"):
        raise InputError(f"{name}: give either `scenario` or `dataset`, not both")
    if isinstance(values.get("scenario"), Mapping):
        values["scenario"] = Scenario.parse(values["scenario"], f"{name}: scenario")
    experiment = _anchored(Experiment.parse(values, name), folder)

    own, of_scenario = {}, {}
    for key, value in (changes or {}).items():
        first = plain_name(key).split(".")[0]
        is_own = first in Experiment.model_fields and (first != "scenario" or "." not in key)
        (own if is_own else of_scenario)[key if is_own else key.removeprefix("scenario.")] = value
    if own:
        values = with_changes(experiment.model_dump(exclude={"scenario"}), own)
        values.setdefault("scenario", experiment.scenario)
        experiment = _anchored(Experiment.parse(values), Path())
    if experiment.dataset and of_scenario:
        raise InputError(f"cannot set {next(iter(of_scenario))}: the experiment uses a finished dataset")
    return experiment.model_copy(update={"scenario": load_scenario(experiment.scenario, of_scenario)})


def _anchored(experiment: Experiment, folder: Path) -> Experiment:
    def absolute(name: str | None) -> str | None:
        return name and str((folder / Path(name).expanduser()).resolve())

    scenario = experiment.scenario
    if isinstance(scenario, str):
        scenario = load_scenario(locate(scenario, (scenarios.PRESETS,), "scenario", folder))
    return experiment.model_copy(
        update={
            "scenario": scenario.anchored(folder),
            "dataset": absolute(experiment.dataset),
            "published": absolute(experiment.published),
            "plugins": tuple(absolute(str(p)) if str(p).endswith(".py") else p for p in experiment.plugins),
        }
    )
