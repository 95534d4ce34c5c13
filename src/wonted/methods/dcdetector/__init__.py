"""DCdetector (Yang, Zhang, Zhou, Wen and Sun, KDD 2023): the network and its loss."""

from wonted.methods.dcdetector.discrepancy import (
    Scale,
    View,
    anomaly_score,
    contrastive_loss,
    discrepancy,
    split_discrepancy,
    upsample,
)
from wonted.methods.dcdetector.network import DCdetector

__all__ = [
    "DCdetector",
    "Scale",
    "View",
    "anomaly_score",
    "contrastive_loss",
    "discrepancy",
    "split_discrepancy",
    "upsample",
]
