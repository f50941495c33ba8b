"""Board profiles, the service unit and the installer."""

from pathlib import Path

PROFILES = Path(__file__).parent / "profiles"
INSTALLED_PROFILE = Path("/etc/signproof/device.toml")


def profile_names() -> list[str]:
    return sorted(path.stem for path in PROFILES.glob("*.toml"))
