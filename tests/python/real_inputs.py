"""Photographs and sentences for judging trained models. Those that calibrate are never judged."""

from itertools import permutations
from pathlib import Path

import numpy as np

# The photographs of everyday things that scikit-image and scikit-learn ship.
SKIMAGE = [
    "astronaut.png",
    "camera.png",
    "chelsea.png",
    "clock_motion.png",
    "coffee.png",
    "coins.png",
    "motorcycle_left.png",
    "rocket.jpg",
]
SKLEARN = ["china.jpg", "flower.jpg"]

# Written for these tests: praise, blame and remarks that are neither.
CLAUSES = """
the cast is uniformly excellent
the plot falls apart in the second half
it runs for a little over two hours
I laughed until my ribs hurt
the dialogue is wooden and endless
the story is set in a fishing village in 1952
every frame could hang in a gallery
nobody on screen seems to want to be there
the director also wrote the score
the ending is earned and quietly devastating
the jokes were stale a decade ago
most of it was shot at night
she gives the performance of her career
the twist is visible from the opening credits
it is based on a short novel
the soup arrived cold and the waiter shrugged
the bread alone is worth the trip
the restaurant is closed on Mondays
the battery lasts three full days
the hinge cracked within a week
the box contains a cable and a leaflet
our room looked straight onto the harbour
we could hear every word from next door
breakfast is served from seven
the author makes a hard subject feel easy
half the chapters repeat the other half
there is a map at the front of the book
the band has never sounded more alive
the mix buries the singer under the drums
the album has eleven tracks
support answered in minutes and fixed it
I was on hold for an hour and then cut off
the parcel came on Thursday
it is not as bad as people say
it is not nearly as clever as it thinks
I am still not sure what to make of it
the children were spellbound
my father fell asleep twice
the sequel is due next spring
the pacing is brisk without feeling rushed
the effects look cheap and unfinished
some scenes are in French with subtitles
a warm and generous little film
a cynical exercise in selling toys
the train was about as full as usual
the seats are surprisingly comfortable
the app crashes whenever I open a photo
the update moves the menu to the left
you could do a lot worse on a rainy afternoon
it has its moments, though not many
the trail climbs 600 metres through pine forest
the guide was patient, funny and well informed
the museum is overpriced and badly lit
tickets can be bought at the door
I would happily see it again tomorrow
I want those ninety minutes of my life back
the first episode introduces the family
the villain is a delight
the romance never catches fire
it does roughly what it promises
""".strip().splitlines()
JOINTS = [", and ", ", but ", ", although ", "; "]


def crops(count, seed):
    """Squares of half to all of a photograph's shorter side, as ImageNet models take them."""
    import skimage
    import sklearn
    from PIL import Image

    paths = [Path(skimage.__file__).parent / "data" / name for name in SKIMAGE]
    paths += [Path(sklearn.__file__).parent / "datasets" / "images" / name for name in SKLEARN]
    photos = [Image.open(path).convert("RGB") for path in paths]
    random = np.random.default_rng(seed)
    for index in range(count):
        photo = photos[index % len(photos)]
        side = random.uniform(0.5, 1) * min(photo.size)
        left, top = (random.uniform(0, size - side) for size in photo.size)
        crop = photo.resize((224, 224), Image.BICUBIC, (left, top, left + side, top + side))
        pixels = np.asarray(crop)[:, :: random.choice([-1, 1])] / 255
        normal = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield normal.transpose(2, 0, 1)[None].astype(np.float32)


def sentences(count, *, calibrating):
    """Each clause alone, and then pairs of them. A quarter of the clauses are for calibration."""
    clauses = [text for index, text in enumerate(CLAUSES) if (index % 4 == 0) == calibrating]
    pairs = list(permutations(clauses, 2))
    np.random.default_rng(0).shuffle(pairs)
    joined = [JOINTS[index % len(JOINTS)].join(pair) for index, pair in enumerate(pairs)]
    return [f"{text}." for text in [*clauses, *joined][:count]]


def tokenized(texts, names):
    """Samples with the inputs in `names`, in BERT's uncased vocabulary."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.padding = None
    compiled = tokenizer.compile()
    for text in texts:
        ids = np.array([compiled.encode(text).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        yield {name: inputs[name] for name in names}
