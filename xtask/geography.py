"""Writes crates/detect/data/geography.tsv: countries, their codes, and the distances between their borders.

    pip install numpy phonenumbers pycountry
    npm install --prefix DIR world-atlas@2.0.2 mcc-mnc-list@1.1.11
    python3 xtask/geography.py DIR/node_modules > crates/detect/data/geography.tsv

Borders are Natural Earth's at 1:10m, calling codes libphonenumber's, and mobile country codes those of ITU-T E.212.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import TypeAlias

import numpy as np
import phonenumbers
import pycountry
from numpy.typing import NDArray

Points: TypeAlias = NDArray[np.float64]

EARTH_RADIUS_KM = 6371
GRID_DEGREES = 0.2
# What snapping two borders to the grid can add, taken off so that no distance is overstated.
GRID_ERROR_KM = 32
# Places with codes of their own that the map draws as part of another country: longitude, latitude, reach in km.
TERRITORIES = {
    "GF": (-53.1, 4.0, 300),
    "GP": (-61.5, 16.2, 70),
    "MQ": (-61.0, 14.6, 60),
    "RE": (55.5, -21.1, 80),
    "YT": (45.2, -12.8, 50),
    "BQ": (-68.3, 12.2, 30),
    "CX": (105.6, -10.5, 40),
    "CC": (96.9, -12.2, 40),
    "TK": (-171.8, -9.2, 150),
    "SJ": (17.0, 78.5, 550),
    "AC": (-14.4, -7.9, 40),
    "TA": (-12.3, -37.1, 500),
}
# Not in ISO 3166, or ambiguous there once shortened.
NAMES = {
    "XK": "Kosovo",
    "AC": "Ascension Island",
    "TA": "Tristan da Cunha",
    "CD": "DR Congo",
    "VG": "British Virgin Islands",
    "VI": "US Virgin Islands",
}
UNNUMBERED = {"Kosovo": "XK", "N. Cyprus": "CY", "Somaliland": "SO"}


def on_sphere(degrees: Points) -> Points:
    longitude, latitude = np.radians(degrees).T
    return np.stack([np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)], 1)


def kilometres(cosine: float) -> float:
    return float(EARTH_RADIUS_KM * np.arccos(min(1.0, cosine)))


def borders(atlas: Path) -> dict[str, Points]:
    topology = json.loads(atlas.read_text())
    scale, shift = topology["transform"]["scale"], topology["transform"]["translate"]
    arcs = [np.cumsum(arc, axis=0) * scale + shift for arc in topology["arcs"]]
    parts = defaultdict(list)
    for code, (longitude, latitude, _) in TERRITORIES.items():
        parts[code].append(np.array([[longitude, latitude]]))
    for shape in topology["objects"]["countries"]["geometries"]:
        country = pycountry.countries.get(numeric=shape.get("id", "000"))
        owner = country.alpha_2 if country else UNNUMBERED.get(shape["properties"]["name"])
        for polygon in shape["arcs"] if shape["type"] == "MultiPolygon" else [shape["arcs"]]:
            outline = np.concatenate([arcs[index if index >= 0 else ~index] for ring in polygon for index in ring])
            if holder := territory_of(outline) or owner:
                parts[holder].append(outline)
    snapped = {code: np.unique(np.round(np.concatenate(all_) / GRID_DEGREES), axis=0) for code, all_ in parts.items()}
    return {code: on_sphere(points * GRID_DEGREES) for code, points in sorted(snapped.items())}


def territory_of(outline: Points) -> str | None:
    points = on_sphere(outline)
    for code, (longitude, latitude, reach) in TERRITORIES.items():
        if kilometres((points @ on_sphere(np.array([[longitude, latitude]]))[0]).min()) <= reach:
            return code
    return None


def calling_prefixes() -> dict[str, set[str]]:
    """A shared code stands for all its countries, and a longer prefix for one where the numbering plan says so."""
    prefixes = {str(code): set(regions) for code, regions in phonenumbers.COUNTRY_CODE_TO_REGION_CODE.items()}
    for area in range(200, 1000):
        samples = (phonenumbers.parse(f"+1{area}{exchange}2345") for exchange in range(200, 1000, 7))
        if regions := {region for number in samples if (region := phonenumbers.region_code_for_number(number))}:
            prefixes[f"1{area}"] = regions if len(regions) == 1 else prefixes["1"]
    return prefixes | {"77": {"KZ"}, "79": {"RU"}}


def mobile_codes(networks: Path) -> dict[str, set[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for network in json.loads(networks.read_text()):
        counts[network["mcc"]].update(code[:2] for code in (network["countryCode"] or "").split("/") if code)
    main = {mcc: places.most_common(1)[0][0] for mcc, places in counts.items() if places}
    calling = phonenumbers.country_code_for_region
    # An operator that borrows a neighbour's code does not make the code its country's.
    return {
        mcc: {place for place in counts[mcc] if place not in main.values() or calling(place) == calling(owner)}
        for mcc, owner in main.items()
    }


def name(code: str) -> str:
    country = pycountry.countries.get(alpha_2=code)
    return NAMES.get(code) or getattr(country, "common_name", None) or country.name.split(",")[0]


def main(packages: Path) -> None:
    calling, mobile = calling_prefixes(), mobile_codes(packages / "mcc-mnc-list/mcc-mnc-list.json")
    countries = borders(packages / "world-atlas/countries-10m.json")
    codes = [code for code in countries if code in phonenumbers.SUPPORTED_REGIONS]
    print(
        "# Written by xtask/geography.py. Code, name, mobile country codes, calling prefixes, and tens of km to each row above."
    )
    for row, code in enumerate(codes):
        gaps = (kilometres((countries[code] @ countries[other].T).max()) - GRID_ERROR_KM for other in codes[:row])
        columns = [sorted(key for key, places in table.items() if code in places) for table in (mobile, calling)]
        columns.append([str(max(0, int(gap // 10))) for gap in gaps])
        print(code, name(code), *(" ".join(column) for column in columns), sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
