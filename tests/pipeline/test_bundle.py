import sys

import pytest

from signproof.pipeline import BackendError, BundleError, Recognizer


def test_any_damaged_or_missing_file_is_named(bundle_copy, backend):
    for path in (p for p in bundle_copy.iterdir() if backend in p.name or p.suffix in (".toml", ".json")):
        whole = path.read_bytes()
        for damaged in (whole[: len(whole) // 2], b""):
            path.write_bytes(damaged)
            with pytest.raises(BundleError, match=f"damaged: {path.name}"):
                Recognizer.load(bundle_copy, backend)
        path.unlink()
        with pytest.raises(BundleError, match=f"incomplete: {path.name}"):
            Recognizer.load(bundle_copy, backend)
        path.write_bytes(whole)
    assert Recognizer.load(bundle_copy, backend).bundle.checksum == Recognizer.load("de").bundle.checksum


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"field": 6', '"field": 4', "checksum"), ('"format_version": 1', '"format_version": 9', "upgrade")],
)
def test_an_edited_manifest(bundle_copy, old, new, cause):
    manifest = bundle_copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(BundleError, match=cause):
        Recognizer.load(bundle_copy)


def test_an_absent_bundle_or_back_end(monkeypatch, backend):
    with pytest.raises(BundleError, match=r"fr is neither .* \(de"):
        Recognizer.load("fr")
    for module in ("onnxruntime", "ai_edge_litert.interpreter", "tflite_runtime.interpreter"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(BackendError, match=f"the {backend} back end needs .*pip install"):
        Recognizer.load("de", backend)
