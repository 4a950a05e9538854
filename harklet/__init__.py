"""Speech recognizers for microcontrollers.

Each name is imported on first use, so that the command line starts quickly.
"""

lazy from harklet.adapting import adapt
lazy from harklet.aligning import Alignments, align
lazy from harklet.browser.page import write_try_page
lazy from harklet.dataset_validation import Checkup, check
lazy from harklet.demonstration import Demo, demo
lazy from harklet.describing import describe
lazy from harklet.enrollment import learn
lazy from harklet.evaluation.evaluate import Evaluation, evaluate
lazy from harklet.evaluation.suites import SuiteLimits, SuiteResults
lazy from harklet.exporting import check_export, export
lazy from harklet.listening import listen
lazy from harklet.power import PowerEstimate, estimate_power
lazy from harklet.project.loading import Project, load_project
lazy from harklet.project.make import ProjectOutputs, check_project, make_project
lazy from harklet.project.starter import init_project
lazy from harklet.project.testing import run_model_tests, run_project_tests
lazy from harklet.recording import Prompter, record
lazy from harklet.report.page import write_report
lazy from harklet.report.suites import write_test_reports
lazy from harklet.sources import Source, open_microphone, pipe_source
lazy from harklet.thresholds import apply_intent_thresholds
lazy from harklet.training import board_budget, train
lazy from harklet.verifying import verify
lazy from harklet_boards.building import Firmware, build
lazy from harklet_boards.description import Board, find_board, list_boards
lazy from harklet_boards.flashing import Flashed, flash
lazy from harklet_boards.microphone import Level, check_microphone
lazy from harklet_boards.monitoring import Dropped, Teaching, monitor
lazy from harklet_boards.packs import send_pack
lazy from harklet_boards.recognizer import open_board
lazy from harklet_codegen.config import Loadable
lazy from harklet_codegen.pack import pack
lazy from harklet_codegen.pack_check import check_pack, pack_for_export
lazy from harklet_core.audio import read_audio, stream_audio
lazy from harklet_core.data.dataset import Clip, Dataset, load_dataset
lazy from harklet_core.errors import HarkletError
lazy from harklet_core.events import ACCEPT_ALL, Event
lazy from harklet_core.microphones import MicrophoneArray
lazy from harklet_core.model import Model
lazy from harklet_core.modelfile import load_model, save_model
lazy from harklet_core.word_ids import apply_numbers, get_numbers, numbered_like
lazy from harklet_simulator.cost import Cost, bench, measure_cost
lazy from harklet_simulator.emulator import EmulatedRecognizer
lazy from harklet_simulator.feature_extractor import Speech, encode
lazy from harklet_simulator.host import Recognizer
lazy from harklet_simulator.verification import Verification
lazy from harklet_trainer.estimator import WordClassifier
lazy from harklet_trainer.options import Budget, TrainingOptions
lazy from harklet_trainer.pipeline import train_model
lazy from harklet_trainer.recipes.adaptation.adapt import adapt_model
lazy from harklet_trainer.recipes.blank import blank_model

__all__ = [
    "ACCEPT_ALL",
    "Alignments",
    "Board",
    "Budget",
    "Checkup",
    "Clip",
    "Cost",
    "Dataset",
    "Demo",
    "Dropped",
    "EmulatedRecognizer",
    "Evaluation",
    "Event",
    "Firmware",
    "Flashed",
    "HarkletError",
    "Level",
    "Loadable",
    "MicrophoneArray",
    "Model",
    "PowerEstimate",
    "Project",
    "ProjectOutputs",
    "Prompter",
    "Recognizer",
    "Source",
    "Speech",
    "SuiteLimits",
    "SuiteResults",
    "Teaching",
    "TrainingOptions",
    "Verification",
    "WordClassifier",
    "adapt",
    "adapt_model",
    "align",
    "apply_intent_thresholds",
    "apply_numbers",
    "bench",
    "blank_model",
    "board_budget",
    "build",
    "check",
    "check_export",
    "check_microphone",
    "check_pack",
    "check_project",
    "demo",
    "describe",
    "encode",
    "estimate_power",
    "evaluate",
    "export",
    "find_board",
    "flash",
    "get_numbers",
    "init_project",
    "learn",
    "list_boards",
    "listen",
    "load_dataset",
    "load_model",
    "load_project",
    "make_project",
    "measure_cost",
    "monitor",
    "numbered_like",
    "open_board",
    "open_microphone",
    "pack",
    "pack_for_export",
    "pipe_source",
    "read_audio",
    "record",
    "run_model_tests",
    "run_project_tests",
    "save_model",
    "send_pack",
    "stream_audio",
    "train",
    "train_model",
    "verify",
    "write_report",
    "write_test_reports",
    "write_try_page",
]
