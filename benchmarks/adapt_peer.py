"""Train the paper's DANN with ADAPT. dann_vs_adapt.py runs this in ADAPT's own environment.

python adapt_peer.py PROBLEM.npz RESULT.npz MEMBERS EPOCHS
"""

import sys
import time

import numpy as np
import tensorflow as tf
from adapt.feature_based import DANN
from tensorflow.keras import Sequential, layers


def hidden_layers():
    def dense():
        return layers.Dense(10, activation="elu", kernel_initializer="he_normal")

    norm = layers.BatchNormalization
    return [norm(), dense(), norm(), layers.Dropout(0.2), dense(), norm()]


def output_layer(size, activation):
    return layers.Dense(size, activation=activation, kernel_initializer="he_normal")


class EpochClock(tf.keras.callbacks.Callback):
    """Times each epoch."""

    def __init__(self):
        super().__init__()
        self.wall, self.cpu = [], []

    def on_epoch_begin(self, epoch, logs=None):  # noqa: D102
        self.start = time.perf_counter(), time.process_time()

    def on_epoch_end(self, epoch, logs=None):  # noqa: D102
        self.wall.append(time.perf_counter() - self.start[0])
        self.cpu.append(time.process_time() - self.start[1])


def main(problem_path, result_path, members, epochs):
    problem = np.load(problem_path)
    probabilities, wall, cpu = [], [], []
    for member in range(int(members)):
        tf.keras.utils.set_random_seed(member)
        model = DANN(
            encoder=Sequential(hidden_layers()),
            task=Sequential([output_layer(3, "softmax")]),
            discriminator=Sequential([*hidden_layers(), output_layer(1, "sigmoid")]),
            lambda_=float(problem["strength"]),
            loss="categorical_crossentropy",
            optimizer=tf.keras.optimizers.legacy.Adam(float(problem["rate"])),
            random_state=member,
        )
        clock = EpochClock()
        model.fit(
            problem["source"],
            np.eye(3, dtype=np.float32)[problem["labels"]],
            problem["target"],
            epochs=int(epochs),
            batch_size=128,
            verbose=0,
            callbacks=[clock],
        )
        probabilities.append(model.predict(problem["target"], batch_size=4096, verbose=0))
        # The first epoch also builds TensorFlow's graph, which is not held against it.
        wall += clock.wall[1:]
        cpu += clock.cpu[1:]
    np.savez(result_path, probabilities=probabilities, wall=np.median(wall), cpu=np.median(cpu))


if __name__ == "__main__":
    main(*sys.argv[1:])
