"""`firl spot check`."""

import argparse

from firl_core.config import validate
from firl_pipeline.config import load_config
from firl_spot.config import DriverOptions, require_address, require_sdk
from firl_tools.options.run import config_arguments
from firl_tools.options.spot import ADDRESS, given_options, spot_arguments


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the robot's address, and the settings."""
    spot_arguments(parser, (*ADDRESS, "enable"))
    config_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Print the list. Exits with 1 if anything on it fails."""
    address = validate(DriverOptions, given_options(args), "arguments")
    require_address(address)
    require_sdk()
    from firl_spot.sdk.preflight import preflight

    failed = False
    for name, verdict, text in preflight(address, load_config(args.config, args.set).spot):
        print(f"{verdict:<5} {name:<13} {text}", flush=True)
        failed |= verdict == "FAIL"
    return int(failed)
