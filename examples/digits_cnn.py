"""A convolutional network that reads handwritten digits.

Run `python examples/digits_cnn.py`. The data is scikit-learn's copy of the UCI set "Optical
Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak): 1,797 images of 8×8 pixels.
"""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tinygrad_bp as tb
import tinygrad_bp.nn.functional as F
from tinygrad_bp import nn, optim

EPOCHS = 20
BATCH = 32


def load():
    """Training and test images, then their labels. A fifth of each digit is held out."""
    digits = load_digits()
    # A convolution takes (batch, channels, height, width), and a grey image has one channel.
    images = digits.images.reshape(-1, 1, 8, 8).astype("float32") / 16
    parts = train_test_split(
        images, digits.target, test_size=0.2, stratify=digits.target, random_state=0
    )
    return [tb.tensor(part) for part in parts]


class Net(nn.Module):
    """Two convolutions find strokes wherever they are, and two linear layers name the digit."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(1, 16, kernel_size=3, padding="same")
        self.conv2 = nn.Conv2d(16, 32, kernel_size=3, padding="same")
        self.hidden = nn.Linear(32 * 4 * 4, 64)
        self.output = nn.Linear(64, 10)

    def forward(self, x):  # (N, 1, 8, 8)
        x = F.relu(self.conv1(x))  # (N, 16, 8, 8): one map for each filter
        x = F.relu(self.conv2(x))  # (N, 32, 8, 8): each pixel has now seen 5×5 of the image
        x = F.max_pool2d(x, 2)  # (N, 32, 4, 4): the strongest answer in each 2×2 block
        x = x.view(x.size(0), -1)  # (N, 512)
        return self.output(F.relu(self.hidden(x)))  # (N, 10): a score for each digit


def train(model, images, labels):
    """Train for a fixed number of epochs, so that the test images have no say in when to stop."""
    optimizer = optim.Adam(model.parameters(), lr=0.005)
    schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=EPOCHS)

    @tb.compile  # the whole step becomes machine code; without this line it runs in NumPy
    def step(x, y):
        optimizer.zero_grad()
        # Smoothed labels stop the network from growing ever surer of images that it knows.
        loss = F.cross_entropy(model(x), y, label_smoothing=0.1)
        loss.backward()
        optimizer.step()
        return loss

    for epoch in range(1, EPOCHS + 1):
        total = 0.0
        for rows in tb.randperm(len(images)).split(BATCH):
            total += step(images[rows], labels[rows]).item() * len(rows)
        schedule.step()
        print(f"epoch {epoch:2}  loss {total / len(images):.4f}")


def main():
    tb.manual_seed(0)
    train_images, test_images, train_labels, test_labels = load()
    model = Net()
    print(model)
    train(model, train_images, train_labels)

    with tb.no_grad():
        guesses = model(test_images).argmax(dim=1)
    right, count = (guesses == test_labels).sum().item(), len(test_labels)
    print(f"held-out accuracy {right / count:.2%} ({right} of {count})")
    for guess, label in zip(guesses.tolist(), test_labels.tolist(), strict=True):
        if guess != label:
            print(f"  read a {label} as a {guess}")


if __name__ == "__main__":
    main()
