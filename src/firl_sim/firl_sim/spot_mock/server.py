"""The mock's gRPC server: TLS on 127.0.0.1, under a CA that lasts as long as the server does."""

import importlib
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import trustme
from bosdyn.util import seconds_to_timestamp
from google.protobuf.message_factory import GetMessageClass

from firl_geometry.errors import InputError
from firl_sim.spot_mock.robot import MockRobot
from firl_sim.spot_mock.services import DIRECTORY, Services, service_type
from firl_spot.config import DriverOptions

HOST = "127.0.0.1"
_WITHOUT_LOGIN = ("GetAuthToken", "GetRobotId")
_LOST_FOR = 1.2  # s for which a request that is lost goes unanswered


class MockServer:
    """A context. `address` is what a client needs to find and trust it."""

    def __init__(self, robot: MockRobot, username: str, password: str, port: int = 0) -> None:
        self.robot = robot
        self.services = Services(robot, username, password)
        self.calls: set[str] = set()  # the name of every call that has been answered
        self._random = random.Random(0)
        self._link = threading.Lock()
        self._link_free = 0.0
        self._server = grpc.server(
            ThreadPoolExecutor(128),
            [self._handlers(module) for module, _ in DIRECTORY.values()],
            options=[("grpc.so_reuseport", 0)],
        )
        authority = trustme.CA()
        leaf = authority.issue_cert(*{f"{host}.spot.robot" for _, host in DIRECTORY.values()})
        keys = leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes()
        try:
            port = self._server.add_secure_port(
                f"{HOST}:{port}", grpc.ssl_server_credentials([keys])
            )
        except RuntimeError:
            raise InputError(f"port {port} is taken, or not allowed") from None
        self._folder = tempfile.TemporaryDirectory(prefix="firl-mock-")
        certificate = Path(self._folder.name, "ca.pem")
        certificate.write_bytes(authority.cert_pem.bytes())
        self.address = DriverOptions(hostname=HOST, port=port, certificate=str(certificate))

    def __enter__(self) -> "MockServer":
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop(None).wait()
        self._folder.cleanup()

    def _handlers(self, module: str) -> Any:
        definitions = importlib.import_module(f"bosdyn.api.{module}_service_pb2").DESCRIPTOR
        service = definitions.pool.FindServiceByName(service_type(module))
        handlers = {
            method.name: grpc.unary_unary_rpc_method_handler(
                partial(self._answer, method.name, GetMessageClass(method.output_type)),
                GetMessageClass(method.input_type).FromString,
                lambda response: response.SerializeToString(),
            )
            for method in service.methods
            if hasattr(self.services, method.name)
        }
        return grpc.method_handlers_generic_handler(service.full_name, handlers)

    def _answer(self, name: str, kind: Any, request: Any, context: Any) -> Any:
        faults = self.robot.faults
        response = kind()
        if faults.link_down or self._random.random() < faults.loss:
            time.sleep(_LOST_FOR)
            context.abort(grpc.StatusCode.UNAVAILABLE, "lost")
        time.sleep(faults.latency / 2)
        token = dict(context.invocation_metadata()).get("authorization")
        if name not in _WITHOUT_LOGIN and token != f"Bearer {self.services.token}":
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "log in first")
        header = response.header
        header.request_header.CopyFrom(request.header)
        header.request_received_timestamp.CopyFrom(self._now())
        getattr(self.services, name)(request, response)
        self.calls.add(name)
        header.error.code = "CODE_OK"
        header.response_timestamp.CopyFrom(self._now())
        time.sleep(self._queue_for_link(response.ByteSize()) + faults.latency / 2)
        return response

    def _queue_for_link(self, size: int) -> float:
        """Seconds until this many bytes are sent: after all before them, wanted still or not."""
        with self._link:
            now = time.monotonic()
            sending = 8e-6 * size / self.robot.faults.bandwidth
            self._link_free = max(self._link_free, now) + sending
            return self._link_free - now

    def _now(self) -> Any:
        return seconds_to_timestamp(self.robot.clock(time.time()))
