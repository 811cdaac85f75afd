"""Acoustic targets of the phones in the English digits, for an adult male vocal tract."""

from typing import NamedTuple


class Phone(NamedTuple):
    milliseconds: float
    f1: float
    f2: float
    f3: float
    voicing: float = 1.0  # amplitudes, relative to a stressed vowel
    frication: float = 0.0
    frication_hz: float = 4000.0
    damping: float = 1.0  # widens the formants, as the nose does


# fmt: off
PHONES = {
    "iy": Phone(190, 280, 2250, 2950),
    "ih": Phone(120, 400, 1950, 2570),
    "ey": Phone(150, 470, 1950, 2550),
    "eh": Phone(120, 560, 1750, 2500),
    "aa": Phone(180, 720, 1200, 2500),
    "ah": Phone(140, 630, 1220, 2550),
    "ao": Phone(170, 530,  850, 2450),
    "ow": Phone(130, 500,  980, 2350),
    "uw": Phone(230, 320, 1050, 2250),
    "ax": Phone( 70, 480, 1450, 2480, voicing=0.6),
    "y":  Phone( 90, 360, 2050, 2650, voicing=0.6),  # the glide that ends "ay" and "ey"
    "w":  Phone( 90, 310,  660, 2200, voicing=0.5),
    "r":  Phone( 90, 380, 1150, 1550, voicing=0.7),
    "n":  Phone(100, 260, 1450, 2600, voicing=0.35, damping=2.5),
    "v":  Phone( 70, 250, 1100, 2200, voicing=0.2, frication=0.03, frication_hz=5000, damping=2.0),
    "z":  Phone( 90, 260, 1500, 2600, voicing=0.2, frication=0.12, frication_hz=5200, damping=2.0),
    "f":  Phone(100, 350, 1100, 2200, voicing=0.0, frication=0.06, frication_hz=4200),
    "th": Phone( 90, 330, 1400, 2550, voicing=0.0, frication=0.05, frication_hz=6200),
    "s":  Phone(120, 330, 1500, 2600, voicing=0.0, frication=0.22, frication_hz=5200),
    "t":  Phone( 60, 380, 1700, 2650, voicing=0.0, frication=0.18, frication_hz=3600),
    "k":  Phone( 35, 320, 2050, 2600, voicing=0.0, frication=0.10, frication_hz=2200),
    "cl": Phone( 60, 300, 2000, 2600, voicing=0.0),  # the closure before a stop's release
}
# fmt: on

PRONUNCIATIONS = {
    "zero": "z ih r ow w",
    "one": "w ah n",
    "two": "t uw",
    "three": "th r iy",
    "four": "f ao r",
    "five": "f aa y v",
    "six": "s ih cl k s",
    "seven": "s eh v ax n",
    "eight": "ey y cl t",
    "nine": "n aa y n",
}
