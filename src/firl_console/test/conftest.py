"""Headless Chromium, and the real nodes round a kinematic body whose clock waits for them."""

import base64
import itertools
import json
import math
import subprocess
import time
from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from websockets.sync.client import connect

PATIENCE = 120  # s for any one condition
STEP = 0.05
NEVER = 1e4  # s; a busy computer must not make the page stale
# The odometry frame in the site's: turned a quarter to the left, and elsewhere.
IN_SITE = np.array([13.0, 3.0, 2.0]), np.array([0.0, 0.0, 0.5**0.5, 0.5**0.5])


class Browser:
    """It is driven by the DevTools protocol, so that drags and keys are the browser's own."""

    def __init__(self, command, profile):
        webgl = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
        arguments = [*command, *webgl, "--remote-debugging-port=0", "about:blank"]
        self.process = subprocess.Popen(arguments, stderr=subprocess.DEVNULL)
        self.errors = []
        self._numbers = itertools.count(1)
        address = profile / "DevToolsActivePort"
        deadline = time.monotonic() + PATIENCE
        while not (address.exists() and len(lines := address.read_text().split()) == 2):
            assert self.process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        self._closing = ExitStack()
        connection = connect(
            f"ws://127.0.0.1:{lines[0]}{lines[1]}",
            proxy=None,
            max_size=None,
            open_timeout=PATIENCE,
            ping_interval=None,
        )
        self._socket = self._closing.enter_context(connection)

    def call(self, method, session=None, **params):
        number = next(self._numbers)
        addressed = {"sessionId": session} if session else {}
        self._socket.send(
            json.dumps({"id": number, "method": method, "params": params} | addressed)
        )
        while (message := json.loads(self._socket.recv(PATIENCE))).get("id") != number:
            if message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(message["params"]["exceptionDetails"])
        return message.get("result", message)

    def open(self, address, meanwhile, size=(900, 600)):
        target = self.call("Target.createTarget", url="about:blank", newWindow=True)["targetId"]
        tab = Tab(self, target, meanwhile)
        tab.resize(*size)
        tab.call("Page.navigate", url=address)
        return tab

    def close(self):
        self._closing.close()
        self.process.terminate()
        self.process.wait()


class Tab:
    """`meanwhile` is called while it waits."""

    def __init__(self, browser, target, meanwhile):
        self._browser = browser
        self._target = target
        self.meanwhile = meanwhile
        attached = browser.call("Target.attachToTarget", targetId=target, flatten=True)
        self._session = attached["sessionId"]
        self.call("Runtime.enable")

    def call(self, method, **params):
        return self._browser.call(method, self._session, **params)

    def close(self):
        self._browser.call("Target.closeTarget", targetId=self._target)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def value(self, expression):
        """None if it throws, as while the page loads. It may name `view` and `link`."""
        script = "document.readyState == 'complete' && import('./main.js')"
        script += f".then(async ({{view, link}}) => {expression})"
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        return None if "exceptionDetails" in answer else answer.get("result", {}).get("value")

    def wait(self, expression):
        deadline = time.monotonic() + PATIENCE
        while not (found := self.value(expression)):
            assert time.monotonic() < deadline, (expression, self.value("document.body.innerText"))
            self.meanwhile()
        return found

    def shows(self, selector, text):
        self.wait(f"document.querySelector({selector!r}).innerText.includes({text!r})")

    def centre(self, selector, then=""):
        """Once it is there, enabled, and covered by nothing. `then` runs before it can move."""
        return self.wait(f"""{{
            const target = document.querySelector({selector!r});
            target.scrollIntoView({{block: 'nearest'}});
            const box = target.getBoundingClientRect();
            const at = [box.x + box.width / 2, box.y + box.height / 2];
            if (target.disabled || !target.contains(document.elementFromPoint(...at))) return null;
            {then};
            return at;
        }}""")

    def click(self, selector):
        self.centre(selector, "target.click()")

    def pixel(self, x, y, z=0.0):
        """Where the page draws a point, once all that is due has been drawn."""
        return self.wait(f"""{{
            await new Promise(requestAnimationFrame);
            const [x, y] = view.camera.project([{x}, {y}, {z}]);
            return [x, y + document.getElementById('view').offsetTop];
        }}""")

    def drag(self, start, end=None):
        events = [("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end or start)]
        for kind, at in events:
            if at:
                button = {
                    "button": "left",
                    "buttons": int(kind != "mouseReleased"),
                    "clickCount": 1,
                }
                self.call("Input.dispatchMouseEvent", type=kind, x=at[0], y=at[1], **button)

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def choose_file(self, selector, path):
        found = self.call("Runtime.evaluate", expression=f"document.querySelector({selector!r})")
        self.call("DOM.setFileInputFiles", files=[str(path)], objectId=found["result"]["objectId"])

    def type(self, selector, text):
        self.centre(selector, "target.focus()")
        self.call("Input.insertText", text=text)

    def screenshot(self):
        self.wait("(await new Promise(requestAnimationFrame), true)")
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class Robot:
    """`spin` lets the nodes work with the clock held, and `step` moves it on."""

    def __init__(self, field, *settings):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor

        from firl_console.console_node import ConsoleNode
        from firl_planner.planner_node import PlannerNode
        from firl_policy.guard_node import GuardNode
        from firl_policy.policy_node import PolicyNode
        from firl_ros import conversions, topics

        given = ("use_sim_time:=true", "views.enabled:=false", *settings)
        rclpy.init(args=["--ros-args", *(word for text in given for word in ("-p", text))])
        self.planner = PlannerNode()
        self.guard = GuardNode()
        self.console = ConsoleNode()
        self.node = rclpy.create_node("robot")
        self.nodes = [self.planner, PolicyNode(), self.guard, self.console, self.node]
        self.executor = SingleThreadedExecutor()
        for node in self.nodes:
            self.executor.add_node(node)
        self.field = field
        self.now = 1000.0
        self.pose = np.zeros(3)
        self.twist = np.zeros(3)
        self.track = []
        self._publishers = {}
        twists = topics.cmd_vel(self.guard.config)
        self.node.create_subscription(twists.kind, twists.name, self._obey, twists.qos)
        self.publish(topics.ENVELOPE, conversions.encode_envelope(0.0, "body", field.envelope))

    @property
    def link(self):
        return self.console.server.link

    def close(self):
        import rclpy

        self.console.close()
        self.planner.drop_background()
        for node in self.nodes:
            node.destroy_node()
        rclpy.shutdown()

    def publish(self, topic, message):
        if topic.name not in self._publishers:
            self._publishers[topic.name] = self.node.create_publisher(topic.kind, *topic[::2])
        self._publishers[topic.name].publish(message)

    def spin(self, condition=lambda: True, least=4):
        deadline = time.monotonic() + PATIENCE
        for count in itertools.count():
            if count >= least and condition() and not self.planner.busy:
                return
            assert time.monotonic() < deadline
            self.executor.spin_once(timeout_sec=0.02 if count >= least or least < 5 else 0.0002)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.pose
            self.step()

    def go_by_clicking(self, tab, point, towards):
        """Returns the words of the preview."""
        tab.drag(tab.pixel(*point), tab.pixel(*towards))
        self.until(lambda: tab.value("'route' in view.draft"))
        words = tab.value("document.getElementById('draft-words').innerText")
        tab.click("#confirm")
        self.spin(lambda: self.planner.health().message.startswith(("waiting", "following")))
        return words

    def step(self):
        from rosgraph_msgs.msg import Clock

        from firl_core.state import BodyState, Transform
        from firl_geometry import se2
        from firl_ros import conversions, topics
        from firl_terrain.cost.field_messages import encode_field, encode_view
        from firl_terrain.cost.ground_rules import GroundView

        self.pose = se2.compose(self.pose, se2.exp(STEP * self.twist))
        self.now = round(self.now + STEP, 6)
        self.track.append(self.pose)
        x, y, yaw = self.pose
        turn = np.array([0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])
        state = BodyState(self.now, np.array([x, y, 0.52]), turn, self.twist)
        links = [
            Transform(self.now, "map", "odom", *IN_SITE),
            Transform(self.now, "odom", "body", state.position, turn),
        ]
        config = self.guard.config
        self.publish(topics.CLOCK, Clock(clock=conversions.encode_time(self.now)))
        self.publish(topics.TF, conversions.encode_transforms(links))
        odometry = conversions.encode_odometry(state, config.robot, False)
        self.publish(topics.odometry(config, topics.reliable(1)), odometry)
        if len(self.track) % 4 == 1:
            field = replace(self.field, stamp=self.now)
            view = GroundView.of(field, np.array([x, y, 0.0]))
            self.publish(topics.GROUND_VIEW, encode_view(view, "odom"))
            for topic in (topics.FIELD, topics.LOCAL_FIELD):
                self.publish(topic, encode_field(field, "odom"))
        self.spin(lambda: all(abs(n.now() - self.now) < 1e-3 for n in self.nodes[:-1]), least=20)

    def _obey(self, message):
        self.twist = np.array([message.linear.x, message.linear.y, message.angular.z])


@pytest.fixture(scope="module")
def browser(chromium, tmp_path_factory):
    profile = tmp_path_factory.mktemp("profile")
    running = Browser([*chromium, f"--user-data-dir={profile}"], profile)
    yield running
    running.close()
    assert not running.errors


@pytest.fixture(scope="module")
def start_robot(module_ros_domain, tmp_path_factory):
    pytest.importorskip("rclpy")
    missions = f"missions.folder:={tmp_path_factory.mktemp('missions')}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("firl_console.feed.STALE_AFTER", NEVER)
        patch.setattr("firl_console.session.MAX_COMMAND_AGE", NEVER)
        yield lambda field, *settings: closing(Robot(field, missions, *settings))
