"""Caffe's layers in NumPy, written from their definitions, as the importer's oracle."""

import itertools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def convolve(x, w, bias=None, stride=1, pad=0, dilation=1, group=1):
    rank = x.ndim - 2
    stride, pad, dilation = (np.broadcast_to(value, rank) for value in (stride, pad, dilation))
    x = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in pad)])
    extent = (np.array(w.shape[2:]) - 1) * dilation + 1
    windows = sliding_window_view(x, tuple(extent), tuple(range(2, x.ndim)))
    windows = windows[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]
    summed = [1, *range(-rank, 0)]
    pairs = zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    y = np.concatenate([np.tensordot(a, b, (summed, summed)) for a, b in pairs], -1)
    return np.moveaxis(y if bias is None else y + bias, -1, 1)


def deconvolve(x, w, bias=0, stride=1, pad=0, group=1):
    height, width = x.shape[2:]
    rows, columns = (height - 1) * stride + 1, (width - 1) * stride + 1
    y = np.zeros((len(x), w.shape[1] * group, rows + w.shape[2] - 1, columns + w.shape[3] - 1))
    for i, j in np.ndindex(w.shape[2:]):
        pairs = zip(np.split(x, group, 1), np.split(w[:, :, i, j], group), strict=True)
        tap = np.concatenate([np.einsum("nchw,co->nohw", a, b) for a, b in pairs], 1)
        y[:, :, i : i + rows : stride, j : j + columns : stride] += tap
    return y[:, :, pad : y.shape[2] - pad, pad : y.shape[3] - pad] + np.reshape(bias, (-1, 1, 1))


def pool(x, method, kernel, stride=1, pad=0, rounding=math.ceil):
    kernel, stride, pad = (np.broadcast_to(value, 2) for value in (kernel, stride, pad))
    spans = []
    for size, k, s, p in zip(x.shape[2:], kernel, stride, pad, strict=True):
        count = rounding((size + 2 * p - k) / s) + 1
        if pad.any() and (count - 1) * s >= size + p:
            count -= 1
        spans.append([(i * s - p, min(i * s - p + k, size + p)) for i in range(count)])
    y = np.zeros((*x.shape[:2], *map(len, spans)))
    for (i, (top, bottom)), (j, (left, right)) in itertools.product(*map(enumerate, spans)):
        window = x[:, :, max(top, 0) : bottom, max(left, 0) : right]
        if method == "MAX":
            y[:, :, i, j] = window.max((2, 3), initial=np.finfo("f4").min)
        else:
            y[:, :, i, j] = window.sum((2, 3)) / ((bottom - top) * (right - left))
    return y


def interpolate(x, *sizes):
    for axis, size in enumerate(sizes, 2):
        known = np.arange(x.shape[axis])
        places = np.linspace(0, known[-1], size)
        weights = (1 - abs(places[:, None] - known)).clip(0)
        x = np.moveaxis(np.tensordot(weights, x, (1, axis)), 0, axis)
    return x


def pyramid(x, height):
    levels = []
    for bins in 2 ** np.arange(height):
        kernel = -(-np.array(x.shape[2:]) // bins)
        pad = (kernel * bins - x.shape[2:] + 1) // 2
        levels.append(pool(x, "MAX", kernel, kernel, pad).reshape(len(x), -1))
    return np.concatenate(levels, 1)


def across_channels(x, size, alpha, beta, k):
    squares = np.pad(x**2, [(0, 0), (size // 2, size // 2), (0, 0), (0, 0)])
    return x / (k + alpha * sliding_window_view(squares, size, 1).mean(-1)) ** beta


def within_channel(x, size, alpha, beta):
    return x / (1 + alpha * pool(x**2, "AVE", size, 1, size // 2)) ** beta


def standardize(x, axes, inner=0.0, outer=0.0):
    return (x - x.mean(axes, keepdims=True)) / (np.sqrt(x.var(axes, keepdims=True) + inner) + outer)


def batch_norm(x, mean, variance, factor, eps=1e-5):
    return (x - channels(mean / factor)) / np.sqrt(channels(variance / factor) + eps)


def channels(vector):
    return vector[:, None, None]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, axis=1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def greatest(x, axis, count):
    """The places and values of the greatest. Of equal values, the later comes first."""
    places = np.flip(np.argsort(x, axis, kind="stable"), axis).take(range(count), axis)
    return np.stack([places, np.take_along_axis(x, places, axis)])


def lstm(x, flags, w, bias, recurrent, h=0.0, c=0.0):
    states = []
    for step, flag in zip(x, flags[..., None], strict=True):
        hidden = np.broadcast_to(flag * h, (len(step), recurrent.shape[1]))
        i, f, o, g = np.split(step @ w.T + bias + hidden @ recurrent.T, 4, 1)
        c = flag * sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        states.append(h)
    return np.stack(states), h[None], c[None]


def rnn(x, flags, w, bias, recurrent, out, out_bias):
    h, outputs = np.zeros((x.shape[1], len(w))), []
    for step, flag in zip(x, flags[..., None], strict=True):
        h = np.tanh(step @ w.T + bias + (flag * h) @ recurrent.T)
        outputs.append(np.tanh(h @ out.T + out_bias))
    return np.stack(outputs)


def prior_boxes(cells, image, sizes, ratios, variances, step=None, offset=0.5, clip=False):
    """`cells`, `image` and `step` are (y, x). `sizes` are (min_size, max_size or None)."""
    step = step or np.divide(image, cells)
    boxes = []
    for cell in np.ndindex(*cells):
        y, x = (np.array(cell) + offset) * step
        for small, large in sizes:
            sides = [(small, small)] + ([(math.sqrt(small * large),) * 2] if large else [])
            sides += [(small * math.sqrt(r), small / math.sqrt(r)) for r in ratios]
            boxes += [[x - w / 2, y - h / 2, x + w / 2, y + h / 2] for w, h in sides]
    boxes = np.array(boxes) / np.tile(image[::-1], 2)
    boxes = boxes.clip(0, 1) if clip else boxes
    return np.stack([boxes, np.broadcast_to(variances, boxes.shape)]).reshape(1, 2, -1)


def decode(shift, prior, code):
    size = prior[2:] - prior[:2]
    if code == "CORNER":
        return prior + shift
    if code == "CORNER_SIZE":
        return prior + shift * np.tile(size, 2)
    center, size = (prior[:2] + prior[2:]) / 2 + shift[:2] * size, np.exp(shift[2:]) * size
    return np.concatenate([center - size / 2, center + size / 2])


def overlap(a, b):
    sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    if (sides <= 0).any():
        return 0
    return sides.prod() / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - sides.prod())


def detections(locations, scores, priors, settings):
    """`settings` has the fields of detection_output_param, and those of nms_param beside them."""
    priors, variances = priors.reshape(2, -1, 4)
    locations = locations.reshape(len(locations), len(priors), -1, 4)
    if not settings["variance_encoded_in_target"]:
        locations = locations * variances[:, None]
    rows = []
    for image, table in enumerate(scores.reshape(len(scores), len(priors), -1)):
        found = []
        for label, column in enumerate(table.T):
            if label == settings["background_label_id"]:
                continue
            order = np.argsort(-column, kind="stable")
            order = order[column[order] > settings["confidence_threshold"]]
            kept = []
            for i in order if settings["top_k"] < 0 else order[: settings["top_k"]]:
                shift = locations[image, i, 0 if settings["share_location"] else label]
                box = decode(shift, priors[i], settings["code_type"])
                if all(overlap(box, other) <= settings["nms_threshold"] for other in kept):
                    kept.append(box)
                    found.append([image, label, column[i], *box])
        if settings["keep_top_k"] >= 0:
            found = sorted(found, key=lambda row: -row[2])[: settings["keep_top_k"]]
        rows += sorted(found, key=lambda row: row[1])
    return np.array(rows or [[image] + [-1] * 6 for image in range(len(scores))])[None, None]
