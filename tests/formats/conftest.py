import io
import tarfile
import zipfile

import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name, or a dict of them as a folder, a .zip or a .tar.gz."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, dict):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif name.endswith(".zip"):
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
                for member, text in content.items():
                    archive.writestr(member, text)
        elif ".tar" in name:
            with tarfile.open(path, "w:gz" if name.endswith(".gz") else "w") as archive:
                for member, text in content.items():
                    info = tarfile.TarInfo(member)
                    info.size = len(text.encode())
                    archive.addfile(info, io.BytesIO(text.encode()))
        else:
            for member, text in content.items():
                save(f"{name}/{member}", text)
        return path

    return save


@pytest.fixture(
    params=[
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "\n" + text.replace("\n", " \n\n"),
        lambda text: text.rstrip("\n").replace("\n", "\r"),
    ],
    ids=["clean", "windows", "loose", "old-mac"],
)
def saved(request):
    """Each of the ways in which people save the same text."""
    return request.param
