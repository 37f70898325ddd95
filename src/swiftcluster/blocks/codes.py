"""Room for the codes and panels of `kernels.codes` and `kernels.panels`."""

import numpy as np

from swiftcluster.blocks.matrix import parts_of, room
from swiftcluster.kernels.codes import Codes
from swiftcluster.kernels.frame import Frame
from swiftcluster.kernels.machine.language import Constant
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.panels import ERROR_KINDS, Panels


def code_width(columns: int, bits: int) -> int:
    return parts_of(columns * bits, 32)


def new_codes(frame: Frame, places: int, bits: int, gaps: int = 0) -> Codes:
    width = code_width(len(frame.origin), bits)
    return Codes(
        frame=frame,
        bits=Constant(bits),
        width=width,
        words=room(places * width, np.int32),
        scales=room(places, np.float32),
        norms=room(places, np.float32),
        errors=room(places, np.float32),
        gaps=Constant(gaps),
        gap_words=room(gaps * places * width, np.int32),
        gap_counts=room(gaps * places, np.float32),
    )


def new_panels(codes: Codes, slots: int, vectors: int, workers: int) -> Panels:
    return Panels(
        vectors=Constant(vectors),
        words=room(slots * codes.width, np.int32),
        starts=room(slots, np.int32),
        factors=room(slots, np.float32),
        norms=room(slots, np.float32),
        errors=room(slots // LANES * ERROR_KINDS, np.float32),
        gaps=codes.gaps,
        square_words=room(codes.gaps * slots * codes.width, np.int32),
        square_factors=room(codes.gaps * slots, np.float32),
        staging=new_codes(codes.frame, workers * LANES, codes.bits),
    )
