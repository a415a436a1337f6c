"""Data sets whose folders give the labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from smadbench.data.dataset import Dataset, Listing, images_and_probes
from smadbench.data.folder_names import HOW_TO_MAP, FolderNames, doubt
from smadbench.data.layouts import PROBES, Facts, is_turned_away, recognise
from smadbench.data.tree import Folder, read_tree
from smadbench.errors import UserError, some
from smadbench.imaging.files import is_image_name


def read_folders(name: str, root: Path, mappings: Sequence[str] = ()) -> Dataset:
    """Reads a known layout or class folders. Each mapping, `FOLDER=MEANING`, overrides a name."""
    root = root.absolute()
    own, tree = root.resolve().name.lower(), read_tree(root)
    layout = recognise(
        [f"/{own}/{f.path_of(file)}".lower() for f in tree.folders for file in f.files]
    )
    names = FolderNames(layout, own, [folder.parts for folder in tree.folders], mappings)
    rows, is_probe, ignored = [], [], tree.skipped
    for folder, facts in _each_once(tree.folders, names):
        for file in folder.files:
            path = folder.path_of(file)
            first, second, *_ = [*layout.subjects(file.lower()), "", ""]
            probe = bool(first) and PROBES.items() <= facts.items()
            if not is_image_name(file):
                ignored["not images"].append(path)
            elif "ignore" in facts and not probe:
                ignored[facts["ignore"]].append(path)
            elif is_turned_away(layout, file.lower()):
                ignored["not frontal"].append(path)
            else:
                is_morph = not probe and facts["label"] == "morph"
                tool = facts.get("tool", "") if is_morph else ""
                extras = (facts.get("processing", ""), facts.get("split", ""))
                rows.append((path, is_morph, first, second if is_morph else "", tool, *extras))
                is_probe.append(probe)
    if all(is_probe):
        found = sorted(folder.path_of() for folder in tree.folders if folder.parts)
        raise UserError(
            f"{root} is in no layout that smadbench knows"
            f"{f' (its folders are {some(found)})' if found else ''}. "
            f"{HOW_TO_MAP}; or add a manifest.csv with the columns path and label."
        )
    columns = ("path", "is_morph", "subject", "subject2", "tool", "processing", "split")
    by_column = dict(zip(columns, zip(*rows, strict=True), strict=True))
    images, probes = images_and_probes(by_column, is_probe)
    listing = Listing(stamp=tree.stamp, mappings=tuple(mappings))
    return Dataset(name, root, images, dict(ignored), layout.name, listing=listing, probes=probes)


def _each_once(folders: list[Folder], names: FolderNames) -> Iterator[tuple[Folder, Facts]]:
    """A folder that links make appear twice is read once, by its own path if it can be."""
    read: dict[Path, tuple[Folder, Facts]] = {}
    for folder in sorted(folders, key=lambda folder: folder.is_linked):
        facts = names.facts(folder.parts) if any(map(is_image_name, folder.files)) else {}
        if "label" not in facts or "ignore" in facts:
            yield folder, {"ignore": f"in no known class. {HOW_TO_MAP}"} | facts
            continue
        if facts["label"] == "bonafide":
            facts.pop("tool", None)
        first, first_facts = read.setdefault(folder.real, (folder, facts))
        if first is folder:
            yield folder, facts
        elif first_facts == facts:
            yield folder, {"ignore": f"the same folder as {first.path_of()}, through a link"}
        else:
            raise doubt(folder.parts, f"a link makes it the same folder as {first.path_of()}")
