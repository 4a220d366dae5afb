"""The commands' arguments and help. This imports nothing slow."""

import argparse
import re
from pathlib import Path
from typing import Any, NoReturn

from agriweed import __version__

MODEL_HELP = (
    "for spectra: ensemble (the default), deepbgs, plsda, svm, forest, tree, xgboost, mlp, "
    "deepbgs_no_lstm, vgg10, resnet18 or resnet50. For photos: dinov2_small (the default), "
    "inception_resnet_v2, efficientnet_b0, xception or vgg19"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"agriweed: error: {message}. See {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="agriweed", description="Tell crops from weeds, from leaf spectra or field photos."
    )
    parser.add_argument("--version", action="version", version=f"agriweed {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        epilog = f"Example: agriweed {name} {example}"
        return commands.add_parser(name, help=summary, description=description, epilog=epilog)

    demo = command("demo", "train and score DeepBGS on simulated leaf spectra", "--seed 1")
    demo.add_argument("--seed", type=int, default=0, help="seeds the spectra and the network")
    _add_evaluate(
        command(
            "evaluate",
            "estimate a model's accuracy on your spectra or photos",
            "leaves.csv --label species --group plot --report report.html",
        )
    )
    _add_train(
        command("train", "fit a model on all your data and save it", "field/ -o wheat.agriweed")
    )
    _add_predict(
        command(
            "predict",
            "classify new spectra or photos with a saved model",
            "wheat.agriweed new/ -o predictions.csv",
        )
    )
    _add_map(
        command(
            "map",
            "map the weeds in an ENVI cube or a large photo",
            "rice.agriweed cube.hdr -o plot7",
        )
    )
    return parser


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    _add_training_data(parser)
    add = parser.add_argument_group("evaluation").add_argument
    add("--test", metavar="COLUMN=VALUE", help="hold out one fixed test set, such as batch=3")
    add("--jobs", type=int, metavar="N", help="folds to fit at once")
    add("--report", type=Path, metavar="FILE", help="write an HTML report")
    add("--crop", metavar="CLASS", help="the crop, for the report's weed scenarios")
    add("--predictions", type=Path, metavar="FILE", help="write the held-out predictions as CSV")
    _add_overwrite(add)


def _add_train(parser: argparse.ArgumentParser) -> None:
    _add_training_data(parser)
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the model file")
    add(
        "--error-rate",
        type=float,
        default=0.05,
        metavar="RATE",
        help="how often the candidate classes may miss the true one (default: %(default)s)",
    )
    _add_overwrite(add)


def _add_predict(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a saved model")
    add("paths", nargs="+", type=Path, metavar="PATH", help="files or folders to classify")
    add("-o", "--output", type=Path, metavar="FILE", help="the CSV table (default: print it)")
    _add_overwrite(add)
    add = _add_reading(parser)
    add("--resample", action="store_true", help="interpolate to the model's wavelengths")


def _add_map(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, help="a saved model")
    add("path", type=Path, help="an ENVI cube for a spectral model, or a photo for a photo model")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="PREFIX",
        help="the start of the names of the class map, the picture and the cover table",
    )
    add("--not-sure", action="store_true", help='map doubtful and unfamiliar plants as "not sure"')
    _add_overwrite(add)
    add = parser.add_argument_group("cubes").add_argument
    add("--min-ndvi", type=float, metavar="X", help="lower pixels are soil (default: 0.3)")
    add("--scale", type=float, metavar="X", help="the stored value that means full reflectance")
    add = parser.add_argument_group("photos").add_argument
    add("--tile", type=int, metavar="PIXELS", help="the side of each tile (default: 224)")
    add("--min-green", type=float, metavar="X", help="less green pixels are soil (default: 0.1)")


def _add_training_data(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a table of spectra, instrument files, or a folder with a subfolder per class",
    )
    add("--label", metavar="COLUMN", help="the classes (default for a folder: its subfolders)")
    add(
        "--group",
        metavar="COLUMN",
        help="keep samples that share this, such as a plant or plot, in one fold. Copies of a "
        "photo always are; --group folder also keeps each photo subfolder together",
    )
    add("--model", metavar="NAME", help=MODEL_HELP)
    add("--weights", type=Path, metavar="FILE", help="a local weights file for a photo backbone")
    add("--cv", type=int, default=5, metavar="N", help="folds (default: %(default)s)")
    add("--seed", type=int, default=0, help="seeds the folds and the model (default: %(default)s)")
    add("--kind", choices=("spectra", "photos"), help="what to read, if a folder holds both")
    add = _add_reading(parser)
    add("--side-table", type=Path, metavar="FILE", help="a table of further columns for each scan")
    add("--join-on", metavar="COLUMN", help="the side table's key column")
    add("--resample", type=float, metavar="NM", help="interpolate to this step")
    add("--range", type=_nm_range, metavar="FROM-TO", help="keep these nm, such as 400-2400")
    add(
        "--exclude",
        type=_nm_range,
        action="append",
        metavar="FROM-TO",
        help="drop these nm; may be repeated",
    )


def _add_reading(parser: argparse.ArgumentParser) -> Any:
    add = parser.add_argument_group("reading spectra").add_argument
    add("--pattern", help="make columns from file names, such as '{species}_{plot}_*'")
    add("--average", metavar="COLUMNS", help="average the scans that agree in these columns")
    add("--scale", type=float, metavar="X", help="the stored value that means full reflectance")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1252 (default: UTF-8)")
    add("--skip-damaged", action="store_true", help="leave out files that cannot be read")
    return add


def _add_overwrite(add: Any) -> None:
    add("--overwrite", action="store_true", help="replace output files that exist")


def _nm_range(text: str) -> tuple[float, float]:
    if not (match := re.fullmatch(r"\s*(\d+\.?\d*)\s*[-:]\s*(\d+\.?\d*)\s*(?:nm)?\s*", text)):
        raise argparse.ArgumentTypeError(f"write a range in nm as 400-2400, not {text!r}")
    return float(match[1]), float(match[2])
