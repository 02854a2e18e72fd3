"""Reading back what was written."""

import subprocess
from xml.etree import ElementTree

import imageio_ffmpeg
import numpy as np
from PIL import Image

SVG = "{http://www.w3.org/2000/svg}"


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGBA")).astype(int)


def texts(path):
    return [text.text for text in ElementTree.parse(path).iter(f"{SVG}text")]


def output_of(*command):
    return subprocess.run(command, capture_output=True, check=True).stdout


def frames(path):
    """(frames, height, width, 3), through PNG files beside the movie."""
    output_of(imageio_ffmpeg.get_ffmpeg_exe(), "-i", path, path.with_name(f"{path.stem}-%03d.png"))
    return np.array([pixels(frame)[..., :3] for frame in sorted(path.parent.glob(f"{path.stem}-*.png"))])
