from . import bounds as bounds
from ._base.settings import Info as Info, config as config, info as info
from ._core import __version__ as __version__
from ._drift.comparison import compare as compare, compare_split as compare_split
from ._drift.groups import group_tests as group_tests
from ._drift.reference import Reference as Reference
from ._drift.timeline.recording import forget as forget
from ._drift.timeline.timeline import Timeline as Timeline
from ._engine.kernels.bandwidth import median_distance as median_distance
from ._engine.kernels.classes import (
    Energy as Energy,
    Gaussian as Gaussian,
    InverseMultiquadric as InverseMultiquadric,
    Kernel as Kernel,
    Laplace as Laplace,
    Linear as Linear,
    Matern as Matern,
    Polynomial as Polynomial,
    RationalQuadratic as RationalQuadratic,
)
from ._learn.adaptation.classifier import AdaptedClassifier as AdaptedClassifier
from ._learn.adaptation.joint import joint_mmd2 as joint_mmd2, mmd2_gradient as mmd2_gradient
from ._learn.adaptation.multilinear import MultilinearMap as MultilinearMap
from ._learn.adaptation.tca import JDA as JDA, TCA as TCA
from ._learn.bounds.certificate import (
    ErrorBound as ErrorBound,
    ErrorEstimate as ErrorEstimate,
    FittedHypothesis as FittedHypothesis,
    labels_needed as labels_needed,
)
from ._learn.bounds.target_error import (
    fit_hypothesis as fit_hypothesis,
    target_error_bound as target_error_bound,
)
from ._learn.divergence.exact import (
    Divergence as Divergence,
    disparity_discrepancy as disparity_discrepancy,
    h_delta_h_divergence as h_delta_h_divergence,
    h_divergence as h_divergence,
)
from ._learn.divergence.hypotheses import Member as Member, Stump as Stump
from ._learn.divergence.learned import (
    ClassifierTest as ClassifierTest,
    classifier_test as classifier_test,
)
from ._learn.divergence.trained import (
    DiscriminatorDistance as DiscriminatorDistance,
    ProxyDistance as ProxyDistance,
    discriminator_distance as discriminator_distance,
    proxy_a_distance as proxy_a_distance,
)
from ._learn.performance.reference import estimate_performance as estimate_performance
from ._learn.performance.result import Change as Change, PerformanceEstimate as PerformanceEstimate
from ._learn.priors.shift import LabelShift as LabelShift, label_shift as label_shift
from ._learn.weights.bound import (
    WeightedBound as WeightedBound,
    weighted_error_bound as weighted_error_bound,
)
from ._learn.weights.importance import (
    ImportanceWeights as ImportanceWeights,
    importance_weights as importance_weights,
)
from ._report.groups import GroupTests as GroupTests
from ._report.periods import Episode as Episode, Period as Period
from ._report.records import (
    Calibration as Calibration,
    Feature as Feature,
    Finding as Finding,
    Row as Row,
    Rule as Rule,
)
from ._report.report import Report as Report
from ._report.verdict import Verdict as Verdict
from ._stats.embeddings.conditional import ConditionalEmbedding as ConditionalEmbedding
from ._stats.embeddings.covariance import CovarianceOperator as CovarianceOperator
from ._stats.embeddings.functions import (
    KernelFunction as KernelFunction,
    MeanEmbedding as MeanEmbedding,
    witness as witness,
)
from ._stats.inference.features import FeatureTests as FeatureTests, feature_tests as feature_tests
from ._stats.inference.independence import (
    HSICTest as HSICTest,
    hsic as hsic,
    hsic_test as hsic_test,
)
from ._stats.inference.interval import MMDInterval as MMDInterval, mmd_interval as mmd_interval
from ._stats.inference.relative import (
    Ranking as Ranking,
    RelativeTest as RelativeTest,
    rank as rank,
    relative_mmd_test as relative_mmd_test,
)
from ._stats.inference.two_sample import MMDTest as MMDTest, mmd_test as mmd_test
from ._stats.local.fidelity import (
    PrecisionRecall as PrecisionRecall,
    precision_recall as precision_recall,
)
from ._stats.local.herding import prototypes as prototypes
from ._stats.local.regions import (
    Region as Region,
    ShiftedRegions as ShiftedRegions,
    shifted_regions as shifted_regions,
)
from ._stats.mmd.estimators import (
    cmmd as cmmd,
    kid as kid,
    mmd as mmd,
    mmd2 as mmd2,
    pairwise_mmd2 as pairwise_mmd2,
    trace_km as trace_km,
)
from ._stats.mmd.gram import gram as gram, kernel_matmul as kernel_matmul
from ._stored import StoredFile as StoredFile, show as show
from ._stream.change_points import ChangePoints as ChangePoints, change_points as change_points
from ._stream.detector.alarm import Alarm as Alarm
from ._stream.detector.detector import Detector as Detector
from ._tables.door import TableFile as TableFile
from ._tables.errors import TableError as TableError
from ._tables.read.arrays import Samples as Samples, read_samples as read_samples
from ._tables.read.files import read_table as read_table
