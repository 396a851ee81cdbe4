"""The public names for plugin authors. Nothing else in augforge is theirs to import, but for `augforge.testing`."""

from augforge.boxes import Boxes
from augforge.cache import cache_dir
from augforge.code_digest import plugin_digest, version_of
from augforge.data.duplicates import NearDuplicates
from augforge.data.export import ExportedImage, export_records
from augforge.data.names import safe_names
from augforge.data.object_sizes import typical_sizes
from augforge.data.options import DatasetOptions
from augforge.data.problems import Problems
from augforge.data.readers.base import Reader
from augforge.data.readers.values import mark_unlabelled
from augforge.data.records import Annotation, Entry, Reading, Record, Source
from augforge.data.reference import read_images
from augforge.data.splits import near_any
from augforge.data.tile_names import frame_name
from augforge.data.tree import BadFile, Tree
from augforge.data.videos import frame_number, video_of
from augforge.data.writers.base import Writer
from augforge.devices import has_bf16
from augforge.engine.calling import assign
from augforge.engine.run import StoredRun
from augforge.engine.samples import save_sample, undecoded
from augforge.errors import AugforgeError, MissingExtra, OptionError, Place, UserError, plural, suggest
from augforge.evaluation.average_precision import Matches
from augforge.evaluation.check import Check, Table
from augforge.evaluation.crops import Crop, background_crops, crop_pixels, object_crops, read_crops, worth_cropping
from augforge.evaluation.detector import Detector
from augforge.evaluation.distances import frechet_distance, kernel_distance, nearest_distance, precision_recall
from augforge.evaluation.experiments import (
    BASELINE,
    ComparisonOptions,
    Experiment,
    check_comparison_options,
    experiments_of,
    require_held_out,
)
from augforge.evaluation.predictions import read_predictions
from augforge.evaluation.results import seed_means, verdict_result, verdict_summary
from augforge.evaluation.run_dataset import RunDataset, dataset_of
from augforge.evaluation.trainings import DetectorTraining, detect, detector_identity, predict_checked, train_detectors
from augforge.evaluation.verdict import Bootstrap, nanmean, paired_comparison
from augforge.evaluation.whole_frames import on_rows, rows_of
from augforge.execution.cached import CacheEntry, fill_cache, missing_entries
from augforge.execution.executor import Executor, Task
from augforge.execution.local import run_isolated
from augforge.geometry.keypoints import Skeleton
from augforge.geometry.masks import mask_of, polygon_of
from augforge.geometry.windows import BoxIndex
from augforge.images import GREY, decode, encode, painted_grey, thumbnail
from augforge.interfaces.augmenter import Batch, BatchTransform, DeferredTransform, Sampler, Transform
from augforge.interfaces.draw import Draw
from augforge.interfaces.hooks import API_VERSION, hookimpl
from augforge.interfaces.options import Options, check_arguments, named_item, span
from augforge.interfaces.outline import Outline, class_indices
from augforge.interfaces.stored_images import StoredImages
from augforge.interfaces.training import ImageSet, ImageSetOption, Trainable, Training, array_text, text_array
from augforge.interfaces.workload import Workload
from augforge.pretrained.features import FeatureName, Features, feature_weights
from augforge.pretrained.hub import hub_weights
from augforge.pretrained.networks import MOBILENET, imagenet_normalised, timm_network
from augforge.progress import progress, say
from augforge.result_store import ResultStore
from augforge.sample import Sample
from augforge.seeds import derive_seed, digest, fingerprint
from augforge.segmentation.masks import MASK_SECONDS, MaskMethod, Segmenter, clean_mask, large_components, mask_span
from augforge.segmentation.regions import ObjectRegion, at_region_size, inside, region_of, region_window
from augforge.segmentation.sam import has_sam, sam_folder, sam_version
from augforge.storage import atomic_write
from augforge.visibility import keeps_contrast, labelled_regions, survival_score, survival_window

__all__ = [
    "API_VERSION",
    "BASELINE",
    "GREY",
    "MASK_SECONDS",
    "MOBILENET",
    "Annotation",
    "AugforgeError",
    "BadFile",
    "Batch",
    "BatchTransform",
    "Bootstrap",
    "BoxIndex",
    "Boxes",
    "CacheEntry",
    "Check",
    "ComparisonOptions",
    "Crop",
    "DatasetOptions",
    "DeferredTransform",
    "Detector",
    "DetectorTraining",
    "Draw",
    "Entry",
    "Executor",
    "Experiment",
    "ExportedImage",
    "FeatureName",
    "Features",
    "ImageSet",
    "ImageSetOption",
    "MaskMethod",
    "Matches",
    "MissingExtra",
    "NearDuplicates",
    "ObjectRegion",
    "OptionError",
    "Options",
    "Outline",
    "Place",
    "Problems",
    "Reader",
    "Reading",
    "Record",
    "ResultStore",
    "RunDataset",
    "Sample",
    "Sampler",
    "Segmenter",
    "Skeleton",
    "Source",
    "StoredImages",
    "StoredRun",
    "Table",
    "Task",
    "Trainable",
    "Training",
    "Transform",
    "Tree",
    "UserError",
    "Workload",
    "Writer",
    "array_text",
    "assign",
    "at_region_size",
    "atomic_write",
    "background_crops",
    "cache_dir",
    "check_arguments",
    "check_comparison_options",
    "class_indices",
    "clean_mask",
    "crop_pixels",
    "dataset_of",
    "decode",
    "derive_seed",
    "detect",
    "detector_identity",
    "digest",
    "encode",
    "experiments_of",
    "export_records",
    "feature_weights",
    "fill_cache",
    "fingerprint",
    "frame_name",
    "frame_number",
    "frechet_distance",
    "has_bf16",
    "has_sam",
    "hookimpl",
    "hub_weights",
    "imagenet_normalised",
    "inside",
    "keeps_contrast",
    "kernel_distance",
    "labelled_regions",
    "large_components",
    "mark_unlabelled",
    "mask_of",
    "mask_span",
    "missing_entries",
    "named_item",
    "nanmean",
    "near_any",
    "nearest_distance",
    "object_crops",
    "on_rows",
    "painted_grey",
    "paired_comparison",
    "plugin_digest",
    "plural",
    "polygon_of",
    "precision_recall",
    "predict_checked",
    "progress",
    "read_crops",
    "read_images",
    "read_predictions",
    "region_of",
    "region_window",
    "require_held_out",
    "rows_of",
    "run_isolated",
    "safe_names",
    "sam_folder",
    "sam_version",
    "save_sample",
    "say",
    "seed_means",
    "span",
    "suggest",
    "survival_score",
    "survival_window",
    "text_array",
    "thumbnail",
    "timm_network",
    "train_detectors",
    "typical_sizes",
    "undecoded",
    "verdict_result",
    "verdict_summary",
    "version_of",
    "video_of",
    "worth_cropping",
]
