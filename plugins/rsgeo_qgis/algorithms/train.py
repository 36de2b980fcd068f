"""rsgeo:trainclip and rsgeo:traindsva"""

from functools import partial

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
)

from .. import classnames
from . import fields
from .base import Parameters
from .command import Command


class Trainer(Command):
    GROUP = "Models"

    def define_run(self) -> None:
        fields.add_declared(self, "seed", advanced=True)
        self.add(fields.count("GPUS", "Graphics cards"), "The default is all of them.", "--gpus", True)
        self.add(
            fields.tick("RESUME", "Continue an interrupted run"),
            "From its last finished epoch. Choose the same folder and settings.",
            "--resume",
        )
        fields.add_overwrite(self, "model")
        self.add(
            QgsProcessingParameterFolderDestination("OUTPUT", "Model folder"),
            "Choose it later as the trained model of “Map land cover”.",
        )


class TrainClip(Trainer):
    NAME = "trainclip"
    TITLE = "Fine-tune CLIP on captions"
    HELP = """Tunes the CLIP model on images with captions, such as the RSICD data set. The log shows how
    well it matches held-out images and captions, before and after.

    To map with the result, choose its folder as the trained model under Advanced in “Map land cover”."""
    COMMAND = ("train", "clip")

    def define(self) -> None:
        self.add(
            QgsProcessingParameterFile(
                "CAPTIONS", "Captions", fileFilter="CSV and JSON files (*.csv *.json)"
            ),
            "RSICD's JSON, or a CSV with the columns image, caption and optionally split.",
            "--captions",
        )
        self.add(fields.folder("IMAGES", "Images"), "The default is the captions' folder.", "--images")
        self.add(fields.count("EPOCHS", "Epochs"), "Passes over the images.", "--epochs")
        add = partial(self.add, advanced=True)
        add(fields.text("EXCLUDE", "Classes to leave out"), "Names with commas between them.", "--exclude")
        add(fields.count("BLOCKS", "Blocks to train"), "12 trains all of CLIP.", "--blocks")
        add(fields.count("BATCH_SIZE", "Batch size", 2), "Images a step.", "--batch-size")
        rate = fields.amount("LEARNING_RATE", "Learning rate", 1)
        rate.setMetadata({"widget_wrapper": {"decimals": 8}})
        add(rate, "The size of a step.", "--learning-rate")
        fields.add_model(self)
        self.define_run()

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        self.values["--exclude"] = classnames.typed_lines(self.values.get("--exclude", ""))
        result = self.run_engine(feedback)
        before, after = result["recall"]["before"], result["recall"]["after"]
        for name in before:
            feedback.pushInfo(f"Recall, {name.replace('_', ' ')}: {before[name]:.1f}% to {after[name]:.1f}%")
        return {"OUTPUT": result["model"]}


class TrainDsva(Trainer):
    NAME = "traindsva"
    TITLE = "Train an attribute model (DSVA)"
    HELP = """Trains a model that recognises classes by their attributes, so that it can map classes that
    it never saw. It learns from a folder that holds a folder of images for each class.

    To map with the result, choose its folder as the trained model under Advanced in “Map land cover”."""
    COMMAND = ("train", "dsva")

    def define(self) -> None:
        self.add(
            fields.folder("DATA", "Training images", False), "A folder of images for each class.", "--data"
        )
        self.add(
            fields.choice("SCHEDULE", "Schedule", ("quick", "tune", "paper")),
            "quick, the default, leaves the backbone as it is. tune trains its last block, and paper all of "
            "it, which needs a graphics card.",
            "--schedule",
        )
        add = partial(self.add, advanced=True)
        add(fields.choice("BACKBONE", "Backbone", ("vit", "resnet18")), "The default is vit.", "--backbone")
        fields.add_vocabulary(self)
        add(
            fields.file("EMBEDDINGS", "Class embeddings"),
            "In place of attributes: a row for each class, its name first.",
            "--embeddings",
        )
        add(fields.count("PROBES", "Probe images"), "Per class, to measure its attributes on.", "--probes")
        add(fields.count("WARMUP_EPOCHS", "Warm-up epochs", 0), "Of the prototypes alone.", "--warmup-epochs")
        add(fields.count("TUNING_EPOCHS", "Tuning epochs", 0), "With the backbone.", "--tuning-epochs")
        add(fields.count("BATCHES", "Batches"), "In each epoch.", "--batches")
        add(
            fields.tick("NO_CONCENTRATION", "Train on whole images only"),
            "Leaves out the crops that the attributes attend to.",
            "--no-concentration",
        )
        fields.add_model(self, "precision")
        self.define_run()

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        result = self.run_engine(feedback)
        for name, value in result["held_out"].items():
            feedback.pushInfo(f"On held-out classes, {name.replace('_', ' ')}: {value:.1f}%")
        return {"OUTPUT": result["model"]}
