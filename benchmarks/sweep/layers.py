"""Layers, losses, optimizers, data loading and saving."""

import copy
import io
from functools import partial

import numpy as np

# Each pair is the small input's and the large one's.
ROWS = (13, 37), (701, 37 * 19)
SEQUENCES = (3, 11, 36), (29, 83, 36)
SIGNALS = (3, 12, 23), (37, 12, 1013)
IMAGES = (3, 12, 9, 11), (27, 12, 45, 39)
DEEP_IMAGES = (2, 72, 5, 5), (19, 72, 15, 15)
LONG_SEQUENCES = (1, 203, 20), (7, 541, 20)
FEW_IMAGES = (1, 20, 19, 23), (2, 20, 75, 67)
WIDTHS = 19, 613


def normal(lib, shape):
    """Return the same float32 numbers in either library."""
    return lib.tensor(np.random.default_rng(0).standard_normal(shape, np.float32))


def labels(lib, shape, classes):
    """Return the same class numbers in either library."""
    return lib.tensor(np.random.default_rng(1).integers(classes, size=shape))


def first(output):
    """Return the main output of a layer that may have several."""
    return output[0] if isinstance(output, tuple) else output


def passes(name, make):
    """Return the two cases of `make(lib, large) -> (module, *inputs)`."""

    def forward(lib, large):
        module, *inputs = make(lib, large)
        return lib.no_grad()(lambda: module(*inputs))

    def both(lib, large):
        module, x, *others = make(lib, large)
        leaves = [*module.parameters()] if isinstance(module, lib.nn.Module) else []
        leaves += [x.requires_grad_()] if x.is_floating_point() else []
        upstream = normal(lib, tuple(first(module(x, *others)).shape))

        def work():
            for leaf in leaves:
                leaf.grad = None
            first(module(x, *others)).backward(upstream)

        return work

    return {f"{name}, forward": forward, f"{name}, with backward": both}


def layer(shapes, kind, *arguments, training=True, **settings):
    """A layer on one input. In its arguments, `...` stands for the input's last length."""

    def make(lib, large):
        filled = [shapes[large][-1] if each is ... else each for each in arguments]
        module = getattr(lib.nn, kind)(*filled, **settings).train(training)
        return module, normal(lib, shapes[large])

    return make


def function(shapes, call):
    """`call(F, x)` on one input."""
    return lambda lib, large: (partial(call, lib.nn.functional), normal(lib, shapes[large]))


def loss(kind, target="numbers", shapes=ROWS, **settings):
    """A loss against numbers, probabilities or labels."""

    def make(lib, large):
        shape = shapes[large]
        x = normal(lib, shape)
        y = x.flip(0).sigmoid() if target == "probabilities" else x.flip(0)
        if target == "labels":
            y = labels(lib, (shape[0], *shape[2:]), shape[1])
        return getattr(lib.nn, kind)(**settings), x.sigmoid() if kind == "BCELoss" else x, y

    return make


def embedding(rows, width, **settings):
    """A table of so many rows, and a batch of sentences."""
    return lambda lib, large: (
        lib.nn.Embedding(rows[large], width, **settings),
        labels(lib, SEQUENCES[large][:2], rows[large]),
    )


def self_attention(lib, large):
    """One sequence as the query, the key and the value."""
    x = normal(lib, SEQUENCES[large])
    return lib.nn.MultiheadAttention(36, 3, batch_first=True), x, x, x


def block(norm, *arguments):
    """A stage of a CNN, in which each layer gets the layout that the one before it leaves."""

    def make(lib, large):
        nn = lib.nn
        layers = nn.Conv2d(12, 22, 1), getattr(nn, norm)(*arguments), nn.GELU(), nn.MaxPool2d(2)
        return nn.Sequential(*layers), normal(lib, IMAGES[large])

    return make


PLAIN = "ReLU ReLU6 LeakyReLU ELU GELU SiLU Sigmoid Tanh Hardtanh Softplus Softsign LogSigmoid"
LAYERS = {kind: layer(ROWS, kind) for kind in [*PLAIN.split(), "Dropout", "Identity"]} | {
    "GELU, tanh": layer(ROWS, "GELU", "tanh"),
    "Softmax": layer(ROWS, "Softmax", 1),
    "Softmax of channels": layer(IMAGES, "Softmax", 1),
    "LogSoftmax": layer(ROWS, "LogSoftmax", 1),
    "Dropout2d": layer(IMAGES, "Dropout2d"),
    "Linear": layer(ROWS, "Linear", ..., 53),
    "Linear on sequences": layer(SEQUENCES, "Linear", ..., 53),
    "Flatten": layer(IMAGES, "Flatten"),
    "Unflatten": layer(SEQUENCES, "Unflatten", 2, (4, 9)),
    "Embedding": embedding((31, 1009), 75),
    "Embedding, many words": embedding((1009, 30011), 150, padding_idx=0),
    "Conv1d": layer(SIGNALS, "Conv1d", 12, 22, 5),
    "Conv2d": layer(IMAGES, "Conv2d", 12, 22, 3, padding=1),
    "Conv2d, 1×1": layer(DEEP_IMAGES, "Conv2d", 72, 54, 1),
    "Conv2d, strided": layer(IMAGES, "Conv2d", 12, 22, 5, 2),
    "Conv2d, dilated": layer(IMAGES, "Conv2d", 12, 22, 3, dilation=2),
    "Conv2d, grouped": layer(IMAGES, "Conv2d", 12, 18, 3, groups=3),
    "Conv2d, depthwise": layer(DEEP_IMAGES, "Conv2d", 72, 72, 3, padding=1, groups=72),
    "Conv2d, few images": layer(FEW_IMAGES, "Conv2d", 20, 14, 7, 2, 3),
    "Conv2d, depthwise, few images": layer(FEW_IMAGES, "Conv2d", 20, 20, 5, padding=2, groups=20),
    "ConvTranspose1d": layer(SIGNALS, "ConvTranspose1d", 12, 7, 4, 2),
    "ConvTranspose2d": layer(IMAGES, "ConvTranspose2d", 12, 7, 4, 2, 1),
    "MaxPool1d": layer(SIGNALS, "MaxPool1d", 2),
    "MaxPool2d": layer(IMAGES, "MaxPool2d", 2),
    "MaxPool2d, overlapping": layer(IMAGES, "MaxPool2d", 3, 2, 1),
    "avg_pool1d": function(SIGNALS, lambda F, x: F.avg_pool1d(x, 3)),
    "AvgPool2d": layer(IMAGES, "AvgPool2d", 2),
    "AdaptiveAvgPool1d": layer(SIGNALS, "AdaptiveAvgPool1d", 7),
    "AdaptiveAvgPool2d": layer(IMAGES, "AdaptiveAvgPool2d", 7),
    "AdaptiveAvgPool2d, global": layer(DEEP_IMAGES, "AdaptiveAvgPool2d", 1),
    "ZeroPad2d": layer(IMAGES, "ZeroPad2d", 2),
    "pad, reflect": function(IMAGES, lambda F, x: F.pad(x, (2, 1, 1, 2), "reflect")),
    "pad, replicate": function(IMAGES, lambda F, x: F.pad(x, (2, 1, 1, 2), "replicate")),
    "pad, circular": function(IMAGES, lambda F, x: F.pad(x, (2, 1, 1, 2), "circular")),
    "BatchNorm1d": layer(ROWS, "BatchNorm1d", ...),
    "BatchNorm2d": layer(IMAGES, "BatchNorm2d", 12),
    "BatchNorm2d, eval": layer(IMAGES, "BatchNorm2d", 12, training=False),
    "GroupNorm": layer(IMAGES, "GroupNorm", 3, 12),
    "BatchNorm2d in a CNN": block("BatchNorm2d", 22),
    "GroupNorm in a CNN": block("GroupNorm", 2, 22),
    "LayerNorm": layer(ROWS, "LayerNorm", ...),
    "LayerNorm on sequences": layer(SEQUENCES, "LayerNorm", ...),
    "RMSNorm": layer(ROWS, "RMSNorm", ...),
    "normalize": function(ROWS, lambda F, x: F.normalize(x)),
    "cosine_similarity": function(ROWS, lambda F, x: F.cosine_similarity(x, x[:1])),
    "pairwise_distance": function(ROWS, lambda F, x: F.pairwise_distance(x, x[:1])),
    **{kind: layer(SEQUENCES, kind, ..., 75, batch_first=True) for kind in ("RNN", "GRU", "LSTM")},
    "LSTM, two layers both ways": layer(SEQUENCES, "LSTM", ..., 45, 2, bidirectional=True),
    "LSTM, long and narrow": layer(LONG_SEQUENCES, "LSTM", ..., 45, batch_first=True),
    **{kind: layer(ROWS, kind, ..., 75) for kind in ("RNNCell", "GRUCell", "LSTMCell")},
    "MultiheadAttention": self_attention,
    "scaled_dot_product_attention": function(
        IMAGES, lambda F, x: F.scaled_dot_product_attention(x, x, x, is_causal=True)
    ),
    "scaled_dot_product_attention, long": function(
        LONG_SEQUENCES, lambda F, x: F.scaled_dot_product_attention(*[x[None]] * 3, is_causal=True)
    ),
    **{kind: loss(kind) for kind in ("MSELoss", "L1Loss", "HuberLoss", "SmoothL1Loss")},
    **{kind: loss(kind, "probabilities") for kind in ("BCELoss", "BCEWithLogitsLoss")},
    "KLDivLoss": loss("KLDivLoss", "probabilities", reduction="batchmean"),
    "NLLLoss": loss("NLLLoss", "labels"),
    "CrossEntropyLoss": loss("CrossEntropyLoss", "labels"),
    "CrossEntropyLoss, ignoring": loss("CrossEntropyLoss", "labels", ignore_index=0),
    "CrossEntropyLoss, smoothed": loss("CrossEntropyLoss", "labels", label_smoothing=0.1),
    "CrossEntropyLoss of pixels": loss("CrossEntropyLoss", "labels", IMAGES),
    "CrossEntropyLoss of probabilities": loss("CrossEntropyLoss", "probabilities"),
}


def network(lib, large):
    """Return three linear layers that have gradients."""
    model = lib.nn.Sequential(*[lib.nn.Linear(WIDTHS[large], WIDTHS[large]) for _ in range(3)])
    for parameter in model.parameters():
        parameter.grad = normal(lib, tuple(parameter.shape))
    return model


def on_network(prepare):
    """The work that `prepare(lib, model)` returns."""
    return lambda lib, large: prepare(lib, network(lib, large))


def optimizer(kind, **settings):
    """One step."""
    return on_network(lambda lib, m: getattr(lib.optim, kind)(m.parameters(), **settings).step)


def scheduler(kind, *arguments, metric=(), joins=False):
    """One step, for one group of parameters or for six. Some kinds join two other schedules."""

    def case(lib, large):
        groups = [{"params": [p]} for p in network(lib, False).parameters()]
        sgd = lib.optim.SGD(groups if large else groups[:1], 0.1, 0.9)
        schedules = lib.optim.lr_scheduler
        parts = [[schedules.StepLR(sgd, 7), schedules.LinearLR(sgd)]] if joins else []
        given = parts if kind == "ChainedScheduler" else [sgd, *parts]
        schedule = getattr(schedules, kind)(*given, *arguments)
        sgd.step()
        return partial(schedule.step, *metric)

    return case


def initialiser(name, *arguments):
    """Filling one matrix."""
    return lambda lib, large: partial(
        getattr(lib.nn.init, name), normal(lib, ROWS[large]), *arguments
    )


def epoch(dataset=lambda data, x, y: data.TensorDataset(x, y), sampler=None, **settings):
    """One pass of a DataLoader."""

    def case(lib, large):
        data, count = lib.utils.data, (53, 1013)[large]
        x, y = normal(lib, (count, WIDTHS[large])), labels(lib, count, 7)
        order = {"sampler": sampler(data, count)} if sampler else {}
        loader = data.DataLoader(dataset(data, x, y), **{"batch_size": 23} | order | settings)
        return lambda: list(loader)

    return case


def stream(data, x, y):
    """Return a data set that can only be iterated."""

    class Stream(data.IterableDataset):
        def __iter__(self):
            return zip(x, y, strict=True)

    return Stream()


def by_index(data, x, y):
    """Return a data set as the tutorials write one."""

    class Pairs(data.Dataset):
        def __len__(self):
            return len(x)

        def __getitem__(self, index):
            return x[index], y[index]

    return Pairs()


def loading(lib, model):
    """Return the work of reading a checkpoint."""
    lib.save(model.state_dict(), file := io.BytesIO())
    return lambda: lib.load(io.BytesIO(file.getvalue()))


def optimizer_state(lib, model):
    """Return the work of taking Adam's state and putting it back."""
    adam = lib.optim.Adam(model.parameters())
    adam.step()
    return lambda: adam.load_state_dict(copy.deepcopy(adam.state_dict()))


def unflattening(lib, model):
    """Return the work of giving the parameters the entries of one vector."""
    utils, parameters = lib.nn.utils, [*model.parameters()]
    return partial(utils.vector_to_parameters, utils.parameters_to_vector(parameters), parameters)


def utility(name, *arguments):
    """A function of `nn.utils` on all the parameters."""
    return on_network(
        lambda lib, m: partial(getattr(lib.nn.utils, name), [*m.parameters()], *arguments)
    )


FILLS = "zeros_ ones_ eye_ uniform_ normal_ orthogonal_ xavier_uniform_ xavier_normal_"
FILLS += " kaiming_uniform_ kaiming_normal_"
OPTIMIZERS = "SGD Adam AdamW RMSprop Adagrad Adadelta"

CASES = {name: case for kind, make in LAYERS.items() for name, case in passes(kind, make).items()}
CASES |= {
    "one_hot": lambda lib, large: partial(lib.nn.functional.one_hot, labels(lib, *ROWS[large])),
    **{f"optim.{kind}": optimizer(kind) for kind in OPTIMIZERS.split()},
    "optim.SGD, momentum": optimizer("SGD", momentum=0.9),
    "optim.SGD, Nesterov, decay": optimizer("SGD", momentum=0.9, nesterov=True, weight_decay=0.01),
    "optim.Adam, amsgrad": optimizer("Adam", amsgrad=True),
    "optim.RMSprop, centered, momentum": optimizer("RMSprop", centered=True, momentum=0.9),
    "optim state, out and in": on_network(optimizer_state),
    "lr_scheduler.StepLR": scheduler("StepLR", 7),
    "lr_scheduler.MultiStepLR": scheduler("MultiStepLR", [3, 11]),
    "lr_scheduler.ConstantLR": scheduler("ConstantLR"),
    "lr_scheduler.LinearLR": scheduler("LinearLR"),
    "lr_scheduler.ExponentialLR": scheduler("ExponentialLR", 0.999),
    "lr_scheduler.LambdaLR": scheduler("LambdaLR", lambda epoch: 1 / (1 + epoch)),
    "lr_scheduler.MultiplicativeLR": scheduler("MultiplicativeLR", lambda epoch: 0.999),
    "lr_scheduler.CosineAnnealingLR": scheduler("CosineAnnealingLR", 37),
    "lr_scheduler.CosineAnnealingWarmRestarts": scheduler("CosineAnnealingWarmRestarts", 37),
    "lr_scheduler.OneCycleLR": scheduler("OneCycleLR", 0.1, 10**7),
    "lr_scheduler.ReduceLROnPlateau": scheduler("ReduceLROnPlateau", metric=[1.0]),
    "lr_scheduler.SequentialLR": scheduler("SequentialLR", [5], joins=True),
    "lr_scheduler.ChainedScheduler": scheduler("ChainedScheduler", joins=True),
    **{f"init.{name}": initialiser(name) for name in FILLS.split()},
    "init.constant_": initialiser("constant_", 0.3),
    "utils.clip_grad_norm_": utility("clip_grad_norm_", 1.0),
    "utils.clip_grad_value_": utility("clip_grad_value_", 0.5),
    "utils.parameters_to_vector": utility("parameters_to_vector"),
    "utils.vector_to_parameters": on_network(unflattening),
    "DataLoader": epoch(),
    "DataLoader, shuffled": epoch(shuffle=True),
    "DataLoader, no batches": epoch(batch_size=None),
    "DataLoader, weighted": epoch(sampler=lambda data, n: data.WeightedRandomSampler([1] * n, n)),
    "DataLoader, some rows": epoch(sampler=lambda data, n: data.SubsetRandomSampler(range(n // 2))),
    "DataLoader of a Subset": epoch(
        lambda data, x, y: data.random_split(data.TensorDataset(x, y), [0.8, 0.2])[0]
    ),
    "DataLoader of a ConcatDataset": epoch(
        lambda data, x, y: data.TensorDataset(x, y) + data.TensorDataset(x, y)
    ),
    "DataLoader of a Dataset": epoch(by_index),
    "DataLoader of an IterableDataset": epoch(stream),
    "DataLoader of arrays": epoch(lambda _, x, y: list(zip(x.numpy(), y.tolist(), strict=True))),
    "DataLoader of dicts": epoch(lambda _, x, y: [{"x": row, "name": "a"} for row in x]),
    "state_dict": on_network(lambda lib, model: model.state_dict),
    "load_state_dict": on_network(
        lambda lib, model: partial(model.load_state_dict, copy.deepcopy(model.state_dict()))
    ),
    "checkpoint, save": on_network(lambda lib, m: lambda: lib.save(m.state_dict(), io.BytesIO())),
    "checkpoint, load": on_network(loading),
}
