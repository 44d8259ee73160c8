"""Lays out a .NET program as `dotnet publish` does, which itself needs packages from the network."""

import hashlib
import json
import shutil
import struct
from pathlib import Path

from .dotnet import Dotnet

# What a host has in place of its assembly's name, and behind the offset of its bundle's index.
NAME_MARK = hashlib.sha256(b"foobar").hexdigest().encode()
BUNDLE_MARK = bytes.fromhex("8b1202b96a612038")
BUNDLE_VERSION = 6
ASSEMBLY, RUNTIME_CONFIG = 1, 4
PAGE = 4096


def _write_host(template: Path, assembly: Path) -> Path:
    host = assembly.with_suffix("")
    host.write_bytes(template.read_bytes().replace(NAME_MARK, assembly.name.encode().ljust(len(NAME_MARK), b"\0")))
    host.chmod(0o755)
    return host


def _include_framework(dotnet: Dotnet, assembly: Path) -> None:
    framework = {"name": "Microsoft.NETCore.App", "version": dotnet.framework.name}
    assembly.with_suffix(".runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"includedFrameworks": [framework]}}))


def _bundle(host: Path, assemblies: list[Path], config: Path) -> Path:
    def text(value: str) -> bytes:
        return bytes([len(value)]) + value.encode()

    data, entries = bytearray(host.read_bytes()), b""
    for path in *assemblies, config:
        data += bytes(-len(data) % PAGE)
        place = struct.pack("<qq", len(data), path.stat().st_size)
        entries += place + struct.pack("<qB", 0, RUNTIME_CONFIG if path == config else ASSEMBLY) + text(path.name)
        data += path.read_bytes()
    struct.pack_into("<q", data, data.index(BUNDLE_MARK) - 8, len(data))
    host.write_bytes(data + struct.pack("<III", BUNDLE_VERSION, 0, len(assemblies) + 1) + text("test") +
                     bytes(16) + place + bytes(8) + entries)
    assemblies[0].unlink()
    config.unlink()
    return host


def with_apphost(dotnet: Dotnet, assembly: Path) -> Path:
    return _write_host(dotnet.hosts / "apphost", assembly)


def self_contained(dotnet: Dotnet, assembly: Path) -> Path:
    for path in *dotnet.framework.glob("*.dll"), *dotnet.framework.glob("*.so"), *dotnet.root.glob("host/fxr/*/*.so"):
        shutil.copy(path, assembly.parent)
    _include_framework(dotnet, assembly)
    return with_apphost(dotnet, assembly)


def single_file(dotnet: Dotnet, assembly: Path) -> Path:
    return _bundle(with_apphost(dotnet, assembly), [assembly], assembly.with_suffix(".runtimeconfig.json"))


def self_contained_single_file(dotnet: Dotnet, assembly: Path) -> Path:
    _include_framework(dotnet, assembly)
    return _bundle(_write_host(dotnet.hosts / "singlefilehost", assembly),
                   [assembly, *dotnet.framework.glob("*.dll")], assembly.with_suffix(".runtimeconfig.json"))
