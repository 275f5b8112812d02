"""Files that ship with Quantscope: icons, and a sample model with its data."""

from pathlib import Path

_FOLDER = Path(__file__).parent

SAMPLE_MODEL = _FOLDER / "digits.tflite"
SAMPLE_TEST_DATA = _FOLDER / "digits_test.npz"
SAMPLE_CALIBRATION_DATA = _FOLDER / "digits_calibration.npz"
