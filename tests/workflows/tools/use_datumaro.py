"""Loads the CVAT export with Datumaro, which CVAT is built on, corrects it, and saves it as CVAT and ImageNet."""

import json
import sys

import datumaro

wrong, correction, right = sys.argv[1:]
dataset = datumaro.Dataset.import_from("cvat", "cvat")
classes = dataset.categories()[datumaro.AnnotationType.label]
loaded, items = {}, list(dataset)
for item in items:
    [tag], name = item.annotations, item.id + item.media.ext
    loaded[name] = [classes[tag.label].name, *item.media.data.shape[1::-1]]
    if name == wrong:
        tag.label = classes.find(correction)[0]
    tag.attributes["checked"] = name == right
corrected = datumaro.Dataset.from_iterable(items, categories=dataset.categories())
corrected.export("corrected", "cvat")
corrected.export("imagenet", "imagenet", save_media=True)
corrected.export("imagenet-lists", "imagenet_txt")
print(json.dumps(loaded))
