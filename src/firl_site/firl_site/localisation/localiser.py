"""Follows the odometry's frame through a site, and knows when it cannot.

A Kalman filter takes each sweep's match. A match proves little alone, so a poor fit starts a search
for rivals, and a pose is only ever found again where no other fits nearly as well.
"""

import math

import numpy as np

from firl_core.site import Fix, FixState, SiteConfig, yaw_matrix
from firl_core.state import BodyState
from firl_geometry import se2
from firl_geometry.arrays import Array
from firl_site.localisation.matching import Match, Reference, Scan, heights_round, match
from firl_site.localisation.pose_search import are_apart, search
from firl_site.localisation.storey_evidence import StoreyEvidence
from firl_site.localisation.storeys import OTHER_STOREY, Storeys

# Standard deviations of x, y, z, yaw, and the seconds by which range data is stamped late. A guess
# is taken at its word where nothing can check it.
_GUESSED = np.array([0.07, 0.07, 0.3, 0.007, 0.05])
_UNSURE = np.array([0.6, 0.6, 0.5, 0.3])
_PER_ROOT_METRE = np.array([0.04, 0.04, 0.05, 0.004, 0.0])
_PER_ROOT_SECOND = np.array([0.004, 0.004, 0.01, 0.0003, 0.001])
_VELOCITY_TIME = 0.3  # s
# The robust loss's scales, m. A finer one would choose between walls that a site has slightly awry.
_TRACKING = (0.25, 0.18, 0.15, 0.12)
# Fits: under which the robot is lost; from which a guess holds; under which rivals are looked for;
# from which a pose that a search found holds; and by which one must beat another.
_LOST = 0.45
_PLAUSIBLE = 0.55
_DOUBTFUL = 0.88
_CONVINCING = 0.85
_CLEARLY = 0.12
_AS_WELL = 0.03  # of fit, within which the pose that it had is as good as the best
_UNMOVED = 0.2  # m
_FEWEST_AGREEING = 15  # squares, for a pose that a search found
_FEWEST_CONFLICTS = 4.0  # squares, under which no rival is looked for
_POOR_SWEEPS = 3  # in a row
_RIVAL_SWEEPS = 2
_GUESS_REACH = (1.5, 0.55)  # m and rad
_RIVAL_REACH = (4.5, 0.25)
_LOST_REACH = (25.0, math.pi)
_RIVAL_PERIOD = 1.0  # s
_LOST_PERIOD = 3.0
_SPARE = 2.5  # m that the robot may walk before another part of the site is fetched
_NO_GUESS = "the robot has not been told where it is: set site.start, or give an initialpose"
_ADVICE = "give it an initialpose"
_CONFIRM = "to confirm its storey, give it its pose again"


class Localiser:
    """`fix` is its report. `jumps` counts the times that it has taken a pose unlike the last."""

    def __init__(self, storeys: Storeys, config: SiteConfig) -> None:
        self._cloud = storeys.survey.cloud
        self._storeys = storeys
        self._config = config
        self.jumps = 0
        self.reset()

    def reset(self) -> None:
        """Forget the pose, as when the odometry starts anew."""
        self._state = FixState.WAITING
        self._message = _NO_GUESS
        self._offset = np.zeros(4)
        self._covariance = np.diag(_GUESSED**2)
        self._latency = 0.0
        self._velocity = np.zeros(2)  # in the site's frame, over about the last sweep
        self._fit = math.nan
        self._body: BodyState | None = None
        self._guess: tuple[Array, float] | None = None
        self._guessed_from: BodyState | None = None
        self._evidence = StoreyEvidence(self._storeys)
        self._has_asked = False
        self._poor = self._outdone = 0
        self._searched_at = -math.inf
        self._fetched: tuple[Array, float, Reference] | None = None

    def fix(self, now: float) -> Fix:
        """How things stand."""
        return Fix(now, self._state, self._message, self._offset, self._fit, self._uncertainty)

    @property
    def rivals(self) -> list[float]:
        """The rises to the other storeys that it could be on, by all that it has seen."""
        return self._evidence.possible

    @property
    def doubt(self) -> str:
        """Why the robot may walk on, but not say that it has arrived; empty if it may."""
        if not (rises := self.rivals):
            return ""
        cause = f"nothing that it has seen rules out {_storey(rises[0])}"
        return _told(FixState.AMBIGUOUS, cause, _CONFIRM)

    def ask_operator(self) -> None:
        """The doubt has been reported, so the next guess is an answer and no script's habit."""
        self._has_asked = True

    def guess(self, pose: Array, ground: float) -> None:
        """The robot stands at about this (x, y, yaw), on ground of this height.

        The next sweep tries it. It is dropped if the present pose fits better, unless the storey is
        in doubt and it names another.
        """
        self._guess = np.array(pose, float), ground
        self._guessed_from = self._body
        if self._state is FixState.WAITING:
            self._message = "the localiser has no range data yet"

    def update(self, body: BodyState, ground: float, sweep: Array | None) -> None:
        """Take odometry, the ground's height in its frame, and (n, 3) new returns in that."""
        self._predict(body)
        if self._state is FixState.WAITING and self._guess is not None:
            self._move_to(self._guessed_pose(ground - float(body.position[2])))
        if sweep is not None and len((scan := Scan.of(sweep, body.position, ground)).points):
            if self._guess is not None:
                self._try_guess(scan)
            elif self._state is FixState.LOCALISED:
                self._track(scan)
            elif self._state is not FixState.WAITING:
                self._recover(scan)
        if self._state is FixState.LOCALISED and self._uncertainty > self._config.max_uncertainty:
            self._stop(FixState.LOST, "it has seen too little of the site for too long")

    @property
    def _uncertainty(self) -> float:
        return math.sqrt(np.linalg.eigvalsh(self._covariance[:2, :2])[-1])

    @property
    def _pose(self) -> Array:
        assert self._body
        position = self._body.position
        return self._offset + [*(yaw_matrix(self._offset[3]) @ position[:2]), position[2], 0.0]

    def _move_to(self, pose: Array) -> None:
        assert self._body
        position = self._body.position
        self._offset = pose - [*(yaw_matrix(pose[3]) @ position[:2]), position[2], 0.0]

    def _predict(self, body: BodyState) -> None:
        before = self._body or body
        self._body = body
        self._guessed_from = self._guessed_from or body
        step = yaw_matrix(self._offset[3]) @ (body.position - before.position)[:2]
        lever = np.eye(5)
        lever[:2, 3] = -step[1], step[0]
        elapsed = abs(body.stamp - before.stamp)
        self._velocity += (step - elapsed * self._velocity) / max(_VELOCITY_TIME, elapsed)
        noise = _PER_ROOT_METRE**2 * math.hypot(*step) + _PER_ROOT_SECOND**2 * elapsed
        self._covariance = lever @ self._covariance @ lever.T + np.diag(noise)

    def _reference(self, scan: Scan, pose: Array) -> Reference:
        if self._fetched is not None:
            centre, reach, reference = self._fetched
            covers = math.dist(centre[:2], pose[:2]) + scan.reach < reach
            if covers and abs(centre[2] - pose[2]) < 0.5:
                return reference
        reach = scan.reach + _SPARE
        self._fetched = pose, reach, Reference(self._cloud.within(pose, reach, heights_round(pose)))
        return self._fetched[2]

    def _match_near(self, scan: Scan, pose: Array) -> Match:
        return match(scan, self._reference(scan, pose), pose, np.diag(_UNSURE**-2))

    def _guessed_pose(self, under_body: float) -> Array:
        """With the motion since the guess was given."""
        assert self._body and self._guessed_from and self._guess
        given, ground = self._guess
        here = se2.compose(given, se2.between(self._guessed_from.pose, self._body.pose))
        return np.array([*here[:2], ground - under_body, here[2] - self._body.pose[2]])

    def _try_guess(self, scan: Scan) -> None:
        pose = self._guessed_pose(scan.ground)
        self._guess = None
        best = self._match_near(scan, pose)
        if best.fit < _DOUBTFUL:
            others = search(scan, self._cloud, [pose], *_GUESS_REACH, 4)
            if others and others[0].fit > max(best.fit + _CLEARLY, _CONVINCING):
                best = others[0]
        rise = pose[2] - self._pose[2]
        if self._state is FixState.LOCALISED and not (self.doubt and abs(rise) > OTHER_STOREY):
            present = self._match_near(scan, self._pose)
            if best.fit < present.fit - 0.02 or best.agreeing < present.agreeing / 2:
                return
        offered = 0.0, self._evidence.likelier or 0.0
        confirms = self._has_asked and any(abs(rise - one) < OTHER_STOREY for one in offered)
        self._adopt(scan, best)
        if best.fit < _PLAUSIBLE:
            self._move_to(pose)
            self._stop(FixState.LOST, "what it sees does not fit the site where it was said to be")
            return
        if confirms:
            self._evidence.trust()
        self._has_asked = False
        self._challenge(scan, best)

    def _adopt(self, scan: Scan, found: Match) -> None:
        """A robot that was moved may have been moved to another storey."""
        jumps = self._state is not FixState.WAITING and are_apart(found.pose, self._pose)
        self.jumps += jumps
        if jumps or self._state is FixState.WAITING:
            self._evidence = StoreyEvidence(self._storeys, found.pose[:3] + [0, 0, scan.ground])
            if self._config.trust_storey:
                self._evidence.trust()
        self._move_to(found.pose)
        self._covariance = np.linalg.inv(np.diag(_GUESSED**-2) + np.pad(found.information, (0, 1)))
        self._state = FixState.LOCALISED
        self._message = "localised"
        self._fit = found.fit
        self._poor = self._outdone = 0
        self._searched_at = -math.inf

    def _track(self, scan: Scan) -> None:
        """A sweep that is stamped late fits further back along the robot's way."""
        seen = np.eye(4, 5)
        seen[:2, 4] = -self._velocity
        prior = np.linalg.inv(seen @ self._covariance @ seen.T)
        pose = self._pose + self._latency * seen[:, 4]
        found = match(scan, self._reference(scan, pose), pose, prior, _TRACKING)
        self._fit = found.fit
        self._poor = self._poor + 1 if found.fit < _LOST else 0
        if not self._poor:
            step = self._covariance @ seen.T @ prior @ (found.pose - pose)
            self._move_to(self._pose + step[:4])
            self._latency += float(step[4])
            information = np.linalg.inv(self._covariance) + seen.T @ found.information @ seen
            self._covariance = np.linalg.inv(information)
        if self._poor >= _POOR_SWEEPS:
            self._stop(FixState.LOST, "what it sees does not fit the site")
        else:
            self._challenge(scan, found)

    def _challenge(self, scan: Scan, own: Match) -> None:
        """Stop if another pose nearby, or this one on another storey, keeps fitting better."""
        if own.conflicts < _FEWEST_CONFLICTS:
            self._outdone = 0
        elif self._outdone or self._is_due(_RIVAL_PERIOD):
            rival = self._rival_nearby(scan, own)
            self._outdone = self._outdone + 1 if rival else 0
            if rival and self._outdone >= _RIVAL_SWEEPS:
                self._stop(FixState.AMBIGUOUS, f"what it sees fits better {_where(scan, rival)}")
        if not self._outdone and not self._poor:
            self._evidence.weigh(scan, self._reference(scan, own.pose), own)
            if (rise := self._evidence.likelier) is not None:
                self.ask_operator()
                self._stop(FixState.AMBIGUOUS, f"what it sees fits {_storey(rise)} better")

    def _rival_nearby(self, scan: Scan, own: Match) -> Match | None:
        """One that puts new things off the surveyed floor fits well too, but explains less."""
        if own.fit >= _DOUBTFUL:
            return None
        for rival in search(scan, self._cloud, [own.pose], *_RIVAL_REACH, 3):
            better = rival.fit > own.fit + 1.5 * _CLEARLY and rival.agreeing >= own.agreeing
            if better and _convinces(rival) and are_apart(rival.pose, own.pose):
                return rival
        return None

    def _recover(self, scan: Scan) -> None:
        """It never changes storey by itself, since storeys look alike.

        If just the pose that it had fits again, and none better, then its sight was only blocked.
        """
        if self._evidence.likelier is not None or not self._is_due(_LOST_PERIOD):
            return
        pose = self._pose
        own = self._match_near(scan, pose)
        self._fit = own.fit
        found = search(scan, self._cloud, self._centres(scan), *_LOST_REACH, 12)
        found = [own, *(other for other in found if are_apart(other.pose, own.pose))]
        best, *others = sorted(found, key=lambda candidate: -candidate.fit)
        if not _convinces(best):
            return
        unmoved = own.firm and math.dist(own.pose[:3], pose[:3]) < _UNMOVED
        if unmoved and _convinces(own) and own.fit > best.fit - _AS_WELL:
            self._adopt(scan, own)
        elif others and others[0].fit > best.fit - _CLEARLY:
            both = f"{_where(scan, best)} and {_where(scan, others[0])}"
            self._stop(FixState.AMBIGUOUS, f"what it sees fits both {both}")
        elif abs(best.pose[2] - pose[2]) > OTHER_STOREY:
            self._stop(FixState.AMBIGUOUS, f"another storey fits better, {_where(scan, best)}")
        elif best.firm:
            self._adopt(scan, best)

    def _centres(self, scan: Scan) -> list[Array]:
        """The present pose, and the same on each other storey, the nearest first."""
        pose = self._pose
        rises = self._storeys.rises(pose[2] + scan.ground)
        return [pose, *(pose + [0, 0, rise, 0] for rise in rises)]

    def _is_due(self, period: float) -> bool:
        assert self._body
        if abs(self._body.stamp - self._searched_at) < period:
            return False
        self._searched_at = self._body.stamp
        return True

    def _stop(self, state: FixState, cause: str) -> None:
        if self._state is FixState.LOCALISED:
            self._searched_at = -math.inf
        self._state = state
        self._message = _told(state, cause)


def _told(state: FixState, cause: str, advice: str = _ADVICE) -> str:
    lead = "the robot is lost" if state is FixState.LOST else "the robot's place is ambiguous"
    return f"{lead}: {cause}; {advice}"


def _storey(rise: float) -> str:
    return f"the storey {abs(rise):.1f} m {'above' if rise > 0 else 'below'}"


def _convinces(found: Match) -> bool:
    return found.fit >= _CONVINCING and found.agreeing >= _FEWEST_AGREEING


def _where(scan: Scan, found: Match) -> str:
    x, y, z, _ = found.pose
    return f"at ({x:.1f}, {y:.1f}, {round(z + scan.ground, 1) + 0.0:.1f})"
