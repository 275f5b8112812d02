"""Request: {"models", "pictures"}. Prints each model's top classes in MediaPipe, or its error."""

import json
import sys

import mediapipe
from mediapipe.tasks.python import vision

request = json.load(sys.stdin)
pictures = [mediapipe.Image.create_from_file(path) for path in request["pictures"]]


def top_classes(path):
    try:
        with vision.ImageClassifier.create_from_model_path(path) as classifier:
            return [
                classifier.classify(picture).classifications[0].categories[0].index for picture in pictures
            ]
    except (RuntimeError, ValueError) as error:
        return str(error)


print(json.dumps([top_classes(path) for path in request["models"]]))
