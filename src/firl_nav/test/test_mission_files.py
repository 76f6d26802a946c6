import pytest

from firl_geometry.errors import InputError
from firl_nav.missions.definition import parse_mission, read_mission_text

ROUND = """\
name: Früh
loops: forever
on_failure: skip
home: dock
low_battery: 25
steps:
  - go: 101
  - go: {pose: [1, 2, 0.5], z: 3}
  - through: [hall, [4, 0, 0]]
  - wait: 0
  - {call: camera/capture, timeout: 5, retries: 1}
  - dock: charger
"""


def test_every_kind_of_step_is_read():
    mission = parse_mission(ROUND, "round.yaml")
    assert list(map(str, mission.steps)) == [
        *("go to 101", "go to [1, 2, 0.5] at z 3", "pass through hall, [4, 0, 0]"),
        *("wait 0 s", "call camera/capture", "dock at charger"),
    ]
    assert (mission.name, mission.loops, str(mission.home)) == ("Früh", None, "dock")
    assert parse_mission("- wait: 1", "here/round.yaml").name == "round"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_is_the_same(tmp_path, encoding):
    typed = ROUND.replace("go:", "Go:").replace("skip", "Skip").replace("\n", "\r\n")
    (tmp_path / "m.yaml").write_bytes(typed.encode(encoding))
    assert parse_mission(read_mission_text(tmp_path / "m.yaml"), "m") == parse_mission(ROUND, "m")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "must hold keys and values"),
        ("steps: []", "'steps' must be a list of 1 to 1,000"),
        ("step: [{wait: 1}]", "did you mean 'steps'"),
        ("steps: [{wait: 1}, {goo: a}]", "step 2: unknown key 'goo' (did you mean 'go'"),
        ("steps: [boiler]", "step 1: it must be of the form `- go: PLACE`"),
        ("steps: [{go: a, wait: 1}]", "step 1: a step has one of"),
        ("steps: [{go: }]", "step 1: a step has one of"),
        ("steps: [{go: [1, 2]}]", "step 1: go: a pose is three numbers"),
        ("steps: [{go: [1, 2, .nan]}]", "step 1: go.pose.2"),
        ("steps: [{go: [1, 0, 90]}]", "in radians; 90° is 1.57"),
        ("steps:\n  - go: a\n  retries: 2", "line 3: it is not indented"),
        ("steps: [{through: [1, 2, 0]}]", "step 1: through: each pose is a list of its own"),
        ("steps: [{wait: -1}]", "step 1: wait"),
        ("steps: [{wait: 1, timeout: 2}]", "only a call has a timeout"),
        ("steps: [{call: take a picture}]", "is not a service's name"),
        ("steps: [{wait: 1, on_failure: ignore}]", "'abort', 'skip' or 'retry'"),
        ("loops:\nsteps: [{wait: 1}]", "loops: it is a whole number, or `forever`"),
        ("loops: 0\nsteps: [{wait: 1}]", "loops"),
        ("low_battery: 20\nsteps: [{wait: 1}]", "give both 'home' and 'low_battery'"),
        ("home: a\nlow_battery: 0.2\nsteps: [{wait: 1}]", "low_battery"),
        ("version: 2\nsteps: [{wait: 1}]", "format version 2"),
        ("steps:\n  - wait: 1\n - go: a", "line 3"),
    ],
)
def test_a_bad_mission_gets_one_line_with_the_file_the_step_and_the_cause(text, cause):
    with pytest.raises(InputError) as refusal:
        parse_mission(text, "round.yaml")
    message = str(refusal.value)
    assert message.startswith("mission round.yaml") and cause in message and "\n" not in message


def test_names_that_look_like_numbers_stay_as_they_are_spelt():
    text = "steps: [{go: 1.10}, {through: [010, no, 1.1, 7]}, {dock: 2.50}, {go: [1.10, 0, 0]}]"
    labels = list(map(str, parse_mission(text, "m").steps))
    assert labels[:3] == ["go to 1.10", "pass through 010, no, 1.1, 7", "dock at 2.50"]
    assert labels[3] == "go to [1.1, 0, 0]"
