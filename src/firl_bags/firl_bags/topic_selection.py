"""Which of a bag's topics and frames are the robot's. Topics are picked by their type."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from firl_bags import typestore
from firl_bags.reader import Bag
from firl_core.messages import (
    GOAL_TOPIC,
    OUTCOME_TOPIC,
    SETTINGS_TOPIC,
    STOREY_GOAL_TOPIC,
    decode_transforms,
)
from firl_core.robot import RobotConfig
from firl_core.sensors.depth import is_depth
from firl_core.transforms import TransformBuffer, TransformError
from firl_geometry.errors import InputError

FIRST_SECONDS = 10.0  # of the transforms, from which the tree is learnt
_OWN_OUTPUTS = ("terrain/points", "policy/twist", "guard/twist")
_GOAL_NAMES = ("goal_pose", "goal")
_ODOM_NAMES = ("odom", "vision", "world", "map")
_BODY_NAMES = ("body", "base_link", "base", "base_footprint")


@dataclass(frozen=True)
class TopicChoices:
    """What the user has said. None leaves it to the bag; "none" and "all" are taken too."""

    odometry: str | None = None
    sensors: Sequence[str] | None = None
    commands: str | None = None
    odom_frame: str | None = None
    body_frame: str | None = None

    def for_robot(self, robot: RobotConfig) -> "TopicChoices":
        """With the frames that the settings have changed."""
        usual = RobotConfig()
        odom = None if robot.odom_frame == usual.odom_frame else robot.odom_frame
        body = None if robot.body_frame == usual.body_frame else robot.body_frame
        return replace(self, odom_frame=odom, body_frame=body)


ANY = TopicChoices()


@dataclass(frozen=True)
class TopicSelection:
    """Topics, which are empty where there is none, and frames."""

    odometry: str
    transforms: list[str]
    clouds: list[str]
    cameras: dict[str, str]  # each depth image's CameraInfo
    joints: list[str]
    commands: str
    goals: list[str]
    storey_goals: list[str]
    outcomes: list[str]
    odom_frame: str
    body_frame: str
    moving_frame: str  # whose transform moves the body; empty if only the odometry does

    @property
    def sensors(self) -> list[str]:
        """Clouds and depth images."""
        return [*self.clouds, *self.cameras]

    def robot(self, robot: RobotConfig) -> RobotConfig:
        """The robot, with the bag's frames."""
        frames = {"odom_frame": self.odom_frame, "body_frame": self.body_frame}
        return robot.model_copy(update=frames)

    def describe(self) -> dict[str, str]:
        """What was picked, for a person."""
        picked = {
            "odometry": self.odometry or "from the transforms",
            "frames": f"{self.odom_frame} to {self.body_frame}",
            "transforms": ", ".join(self.transforms),
            "clouds": ", ".join(self.clouds),
            "depth images": ", ".join(f"{image} ({info})" for image, info in self.cameras.items()),
            "joint states": ", ".join(self.joints),
            "commands": self.commands,
            "goals": ", ".join(self.goals),
        }
        return {role: names for role, names in picked.items() if names}


def is_static(topic: str) -> bool:
    """Whether a topic of transforms holds the fixed ones."""
    return topic.endswith("_static")


def own_topics(bag: Bag, name: str, kind: str) -> list[str]:
    """FiRL's topic of this name, in whichever namespace."""
    return [topic for topic in bag.topics(kind) if f"/{topic}".endswith(f"/{name}")]


def pick(bag: Bag, choices: TopicChoices = ANY) -> TopicSelection:
    """Raises InputError, naming the flag, where there are several candidates."""
    try:
        return _pick(bag, choices)
    except InputError as error:
        raise InputError(
            f"bag {bag.path}: {str(error).removeprefix(f'bag {bag.path}: ')}"
        ) from None


def _pick(bag: Bag, choices: TopicChoices) -> TopicSelection:
    odometry = _one(bag.topics(typestore.ODOMETRY), choices.odometry, "--odometry")
    if not odometry and not bag.topics(typestore.TRANSFORMS):
        held = _listed(sorted(set(bag.kinds.values())))
        raise InputError(f"it has no odometry and no transforms, only {held}")
    is_own = bool(own_topics(bag, SETTINGS_TOPIC, typestore.TEXT))  # it holds what FiRL used
    sensors = _sensors(bag, choices.sensors or (["all"] if is_own else None))
    own_goals = own_topics(bag, GOAL_TOPIC, typestore.POSE)
    poses = bag.topics(typestore.POSE)
    return TopicSelection(
        odometry,
        bag.topics(typestore.TRANSFORMS),
        [topic for topic in sensors if bag.kinds[topic] == typestore.CLOUD],
        {
            topic: _camera_info(bag, topic)
            for topic in sensors
            if bag.kinds[topic] == typestore.IMAGE
        },
        bag.topics(typestore.JOINTS),
        _one(
            _foreign(bag, typestore.TWIST, typestore.TWIST_STAMPED), choices.commands, "--commands"
        ),
        own_goals or [topic for topic in poses if topic.rpartition("/")[2] in _GOAL_NAMES],
        own_topics(bag, STOREY_GOAL_TOPIC, typestore.POSE),
        own_topics(bag, OUTCOME_TOPIC, typestore.KEY_VALUE),
        *_frames(bag, odometry, choices),
    )


def _foreign(bag: Bag, *wanted: str) -> list[str]:
    return [topic for topic in bag.topics(*wanted) if not topic.endswith(_OWN_OUTPUTS)]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:20])) + ", …" * (len(names) > 20) or "none"


def _one(candidates: list[str], chosen: str | None, flag: str) -> str:
    return "".join(_some(candidates, None if chosen is None else [chosen], flag))


def _some(candidates: list[str], chosen: Sequence[str] | None, flag: str) -> list[str]:
    if chosen is None:
        if len(candidates) > 1:
            others = "all or none" if flag == "--sensors" else "none"
            raise InputError(f"choose with {flag} among {_listed(candidates)}, or {others}")
        return candidates
    by_name = {topic.lstrip("/"): topic for topic in candidates}
    names = [name.lstrip("/") for name in chosen if name.lower() != "none"]
    for name in names:
        if name not in by_name:
            raise InputError(f"{flag} {name!r} is not among its candidates: {_listed(candidates)}")
    return [by_name[name] for name in dict.fromkeys(names)]


def _sensors(bag: Bag, chosen: Sequence[str] | None) -> list[str]:
    images = [topic for topic in bag.topics(typestore.IMAGE) if is_depth(bag.first(topic), topic)]
    candidates = _foreign(bag, typestore.CLOUD) + images
    everything = chosen is not None and [name.lower() for name in chosen] == ["all"]
    return candidates if everything else _some(candidates, chosen, "--sensors")


def _camera_info(bag: Bag, image: str) -> str:
    """The one beside the image, or else one in its frame."""
    infos = bag.topics(typestore.CAMERA_INFO)
    frame = bag.first(image).header.frame_id
    beside = [info for info in infos if info.rpartition("/")[0] == image.rpartition("/")[0]]
    for info in beside + infos:
        if beside == [info] or bag.first(info).header.frame_id == frame:
            return info
    raise InputError(f"no CameraInfo goes with {image!r}; leave it out with --sensors")


def _frames(bag: Bag, odometry: str, choices: TopicChoices) -> tuple[str, str, str]:
    tree, moving = _first_transforms(bag)
    odom = choices.odom_frame or ""
    body = choices.body_frame or ""
    if odometry:
        message = bag.first(odometry)
        odom = odom or message.header.frame_id or "odom"
        body = body or message.child_frame_id
    link = [(child, tree.lineage(child)[1]) for child in moving] if len(moving) == 1 else []
    odom = odom.lstrip("/") or _named(tree, _ODOM_NAMES, "odom", link[0][1] if link else "")
    fallback = RobotConfig().body_frame if odometry else link[0][0] if link else ""
    body = body.lstrip("/") or _named(tree, _BODY_NAMES, "body", fallback)
    up = tree.lineage(body)
    down = tree.lineage(odom)
    between = [frame for frame in up + down if (frame in up) != (frame in down)]
    moved_by = [frame for frame in between if frame in moving] if up[-1] == down[-1] else []
    if not moved_by and not odometry:
        frames = _listed(tree.frames)
        raise InputError(f"no moving transform leads from {odom!r} to {body!r} (it has {frames})")
    return odom, body, moved_by[0] if moved_by else ""


def _first_transforms(bag: Bag) -> tuple[TransformBuffer, set[str]]:
    """The tree, and its frames that move."""
    tree = TransformBuffer()
    moving = set()
    until = None
    for record in bag.records(bag.topics(typestore.TRANSFORMS)):
        if not is_static(record.topic):
            until = until or record.received_ns + FIRST_SECONDS * 1e9
            if record.received_ns > until:
                break
        for transform in decode_transforms(bag.decode(record)):
            with suppress(TransformError):
                tree.add(transform, static=True)
                if not is_static(record.topic):
                    moving.add(transform.child.lstrip("/"))
    return tree, moving


def _named(tree: TransformBuffer, names: Sequence[str], role: str, fallback: str) -> str:
    """The one frame with the first of these names that any has, under whichever prefix."""
    matches = ([f for f in tree.frames if f.rpartition("/")[2] == name] for name in names)
    found = next(filter(None, matches), [fallback] if fallback else [])
    found = [name for name in names if name in found][:1] or found
    if len(found) != 1:
        among = _listed(found or tree.frames)
        raise InputError(f"choose with --set robot.{role}_frame=FRAME among {among}")
    return found[0]
