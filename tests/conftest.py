import json
import os
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from signproof.pipeline import Recognizer
from signproof.pipeline.bundle import SHIPPED
from signproof.pipeline.frames.pictures import cut
from signproof.tools.cli import main
from signproof.tools.scene import road_scene

# Files of tests run side by side, a core each.
os.environ.setdefault("OMP_NUM_THREADS", "1")
DATA = Path(os.environ.get("SIGNPROOF_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session", params=["onnx", "tflite"])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def de(backend):
    return Recognizer.load("de", backend)


@pytest.fixture(scope="session")
def scene():
    picture = road_scene()
    picture.flags.writeable = False
    return picture


@pytest.fixture(scope="session")
def stop(scene):
    return cut(scene, (476, 126, 524, 174))


@pytest.fixture
def photo(scene, tmp_path):
    cv2.imwrite(str(tmp_path / "road.png"), scene)
    return tmp_path / "road.png"


@pytest.fixture
def bundle_copy(tmp_path):
    return shutil.copytree(SHIPPED / "de", tmp_path / "bundle")


@pytest.fixture
def command(capfd):
    def run(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stopped:
            status = stopped.code
        out, err = capfd.readouterr()
        records = [json.loads(line) for line in out.splitlines()] if "--json" in words else None
        return SimpleNamespace(status=status, out=out, err=err, records=records)

    return run


@pytest.fixture(scope="session")
def real(tmp_path_factory):
    """`real("gtsdb")` is the folder that gtsdb.tar.xz unpacks into; `real()` is the data folder itself."""
    if not DATA.is_dir():
        pytest.skip("no real data: set SIGNPROOF_DATA")
    root = tmp_path_factory.mktemp("data")

    def unpack(name=None):
        if name and not (root / name).exists():
            with tarfile.open(DATA / f"{name}.tar.xz") as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(root / name)
        return next((root / name).iterdir()) if name else DATA

    return unpack
