"""Optimizes a sentence-embedding model from the hub, and then searches sentences by meaning."""

import argparse
import json
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer

import burnish
import generated_model

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TUNING_SECONDS = 25
MATCHES = 3
BAR_WIDTH = 20

SENTENCES = [
    "Let the dough rise overnight, then bake it in a very hot oven.",
    "Toast the spices in butter before the onions go in.",
    "The night train to Vienna leaves from platform nine.",
    "Ferries to the islands sail twice a day in summer.",
    "A profiler shows which functions take most of the time.",
    "Keeping data in the cache often speeds up a loop tenfold.",
    "The kitten has slept on the radiator all afternoon.",
    "Puppies need a short walk several times a day.",
    "Saturn's rings are made almost entirely of ice.",
    "Light from the nearest star takes four years to reach us.",
    "The central bank raised interest rates again.",
    "She scored the winning goal in the last minute.",
]
QUESTIONS = [
    "Why is my program so slow?",
    "How do I make bread?",
    "What is the best way to travel to Austria?",
]

Array = NDArray[Any]

BOLD, DIM, GREEN = 1, 2, 32


def styled(text: str, style: int) -> str:
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR")
    return text if plain else f"\033[{style}m{text}\033[0m"


def heading(text: str) -> None:
    print(f"\n{styled(text, BOLD)}", flush=True)


def unit_length(vectors: Array) -> Array:
    scaled: Array = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled


def show_matches(question: str, seconds: float, scores: Array, labels: Sequence[str]) -> None:
    print(f"\n  {question}  {styled(f'({seconds * 1e3:.1f} ms)', DIM)}")
    for rank, index in enumerate(np.argsort(-scores)[:MATCHES]):
        bar = ("█" * round(BAR_WIDTH * float(scores[index]))).ljust(BAR_WIDTH, "·")
        line = f"{bar} {scores[index]:5.2f}  {labels[index]}"
        print(f"    {styled(line, GREEN if rank == 0 else DIM)}")


def optimize(source: Path, sample: dict[str, Array], path: Path) -> burnish.Model:
    """Shows the report, and returns the model as a deployment would get it: from its file."""
    heading("2. Rewrite the graph, tune its kernels on this CPU and check the answers")
    model, _, report = burnish.optimize(source, test_data=[sample], budget=TUNING_SECONDS)
    print(report)

    heading("3. Save the offline model, and load it again")
    model.save(path)
    report_path = path.with_suffix(".json")
    report_path.write_text(json.dumps(report.to_dict(), indent=2) + "\n")
    start = time.perf_counter()
    model = burnish.load(path)
    milliseconds = (time.perf_counter() - start) * 1e3
    print(f"  {path}: {path.stat().st_size / 1e6:.0f} MB, loaded in {milliseconds:.0f} ms")
    print(f"  {report_path}: the report")
    return model


def search_sentences(source: Path, vocabulary: Path, questions: list[str], folder: Path) -> None:
    tokenizer = Tokenizer.from_file(str(vocabulary)).compile()

    def encode(texts: Sequence[str]) -> dict[str, Array]:
        batch = tokenizer.encode_batch(texts, padding=Padding())
        return {
            "input_ids": np.array([text.ids for text in batch], np.int64),
            "attention_mask": np.array([text.attention_mask for text in batch], np.int64),
            "token_type_ids": np.array([text.type_ids for text in batch], np.int64),
        }

    def embed(texts: Sequence[str]) -> Array:
        inputs = encode(texts)
        tokens = model.run(inputs)["last_hidden_state"]
        return unit_length((tokens * inputs["attention_mask"][..., None]).sum(axis=1))

    model = optimize(source, encode(SENTENCES), folder / "minilm.burnish")
    heading(f"4. Search {len(SENTENCES)} sentences by meaning: one file serves every input shape")
    library = embed(SENTENCES)
    for question in questions:
        start = time.perf_counter()
        (vector,) = embed([question])
        show_matches(question, time.perf_counter() - start, library @ vector, SENTENCES)
    print('\nAsk your own:  ./dev demo "Where can I see planets?"')


def search_patterns(folder: Path) -> None:
    """The same tour with no download. Even random filters tell one texture from another."""
    source = folder / "generated.onnx"
    generated_model.write_model(source)
    y, x = np.indices((generated_model.IMAGE_SIZE,) * 2)
    patterns = {
        "vertical stripes": x // 4 % 2,
        "horizontal stripes": y // 4 % 2,
        "diagonal stripes": (x + y) // 6 % 2,
        "chessboard": (x // 8 + y // 8) % 2,
        "dots": (x % 8 < 3) & (y % 8 < 3),
    }
    images = np.array([[pattern] * 3 for pattern in patterns.values()], np.float32)

    model = optimize(source, {"image": images}, source.with_suffix(".burnish"))
    heading(f"4. Recognise noisy copies of {len(patterns)} patterns")
    features = model.run({"image": images})["features"]
    centre = features.mean(axis=0)
    library = unit_length(features - centre)
    noise = np.random.default_rng(0).normal(0, 0.1, images.shape).astype(np.float32)
    for name, image in zip(patterns, images + noise, strict=True):
        start = time.perf_counter()
        (vector,) = unit_length(model.run({"image": image[None]})["features"] - centre)
        show_matches(f"Noisy {name}", time.perf_counter() - start, library @ vector, [*patterns])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", default=QUESTIONS, metavar="QUESTION")
    parser.add_argument("--output", type=Path, default=Path(), help="folder for the results")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)

    heading(f"1. Fetch {REPOSITORY} from huggingface.co")
    try:
        source = Path(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        vocabulary = Path(hf_hub_download(REPOSITORY, "tokenizer.json"))
    except Exception as error:  # The hub's client also lets its HTTP library's errors through.
        print(f"  That failed ({type(error).__name__}), so a generated network stands in.")
        search_patterns(options.output)
    else:
        print(f"  A six-layer transformer as ONNX, {source.stat().st_size / 1e6:.0f} MB")
        search_sentences(source, vocabulary, options.questions, options.output)


if __name__ == "__main__":
    main()
