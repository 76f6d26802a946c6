"""The console's settings, which a configuration holds even where no console runs."""

from pydantic import Field

from firl_core.config import Config


class ConsoleConfig(Config):
    """The console in the browser. It listens on 127.0.0.1 alone."""

    port: int = Field(0, ge=0, le=65535, description="0: any that is free")
