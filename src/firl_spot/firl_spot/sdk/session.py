"""A logged-in, time-synchronised connection to Spot. By itself it changes nothing on the robot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import bosdyn.client
from bosdyn.client import auth, exceptions, lease, power, time_sync

from firl_geometry.errors import FirlError, InputError
from firl_spot.config import DriverOptions, read_credentials, require_address
from firl_spot.sdk.decoding import seconds

TIMEOUT = 5.0  # s for a call outside the control loop
# The lease wallet's two do not derive from the SDK's own base.
SDK_ERRORS = (exceptions.Error, lease.Error)
_SYNC_PERIOD = 1.0  # s; the SDK's own minute is too long for a drifting clock
_FIXES = (
    (auth.InvalidLoginError, "check BOSDYN_CLIENT_USERNAME and BOSDYN_CLIENT_PASSWORD"),
    (auth.TemporarilyLockedOutError, "too many bad logins; wait a minute"),
    (lease.ResourceAlreadyClaimedError, "another client holds it; release control on the tablet"),
    (power.EstoppedError, "release the e-stop"),
    (power.ShorePowerConnectedError, "unplug the robot"),
    (exceptions.InvalidClientCertificateError, "its certificate is not the expected one"),
    (exceptions.RpcError, "check the hostname, and the network to the robot"),
)


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Turn the SDK's errors into one line. Only their kind is told, so no secret can be in it."""
    try:
        yield
    except SDK_ERRORS as error:
        hint = next((f": {fix}" for kind, fix in _FIXES if isinstance(error, kind)), "")
        raise FirlError(f"{what} failed ({type(error).__name__}){hint}") from None


class Session:
    """Call `identify`, `log_in` and `synchronise` in that order, or `open` for all three."""

    def __init__(self, run: DriverOptions) -> None:
        require_address(run)
        certificate = str(Path(run.certificate).expanduser()) if run.certificate else None
        try:
            sdk = bosdyn.client.create_standard_sdk("firl", cert_resource_glob=certificate)
        except OSError:
            raise InputError(f"certificate {run.certificate}: no such file") from None
        self.robot: Any = sdk.create_robot(run.hostname)
        self.robot.update_secure_channel_port(run.port)
        self.software = (0, 0)  # the robot's major and minor version, once it is identified
        self._skew = 0.0
        self._syncing = False

    @property
    def skew(self) -> float:
        """The robot's clock less this computer's, s. Asking restarts a sync that has died."""
        with suppress(time_sync.NotEstablishedError):
            self._skew = seconds(self.robot.time_sync.endpoint.clock_skew)
        return self._skew

    def open(self) -> "Session":
        """A bad login is not tried again, since six of them lock the account."""
        self.identify()
        self.log_in()
        self.synchronise()
        return self

    def identify(self) -> str:
        """The robot's name and software."""
        with explained("reaching the robot"):
            found = self.robot.ensure_client("robot-id").get_id(timeout=TIMEOUT)
        version = found.software_release.version
        self.software = (version.major_version, version.minor_version)
        return f"{found.nickname}, software {version.major_version}.{version.minor_version}"

    def log_in(self) -> None:
        """With the credentials in the environment."""
        with explained("logging in"):
            self.robot.authenticate(*read_credentials(), timeout=TIMEOUT)
            self.robot.sync_with_directory()

    def synchronise(self) -> None:
        """Measure the skew, and keep measuring it."""
        with explained("synchronising the clocks"):
            self.robot.start_time_sync(_SYNC_PERIOD)
            self._syncing = True
            self.robot.time_sync.wait_for_sync(2 * TIMEOUT)

    def client(self, service: str) -> Any:
        """The SDK's client of one service."""
        with explained(f"finding the {service} service"):
            return self.robot.ensure_client(service)

    def close(self) -> None:
        """Hang up."""
        self.robot.shutdown()  # first, or the sync's thread may wait long on a dead link
        if self._syncing:
            self.robot.stop_time_sync()
