"""Runs the kernel of broken_kernels.cl that the command line names."""

import sys
from pathlib import Path

import numpy as np

from weftcl.core import Kernel, Window
from weftcl.runtime import CLTensor, Function
from weftcl.validation import guard

SIZE = 8


class BrokenKernel(Kernel):
    entry = sys.argv[1]
    source = Path(__file__).with_suffix(".cl").read_text()
    bakes_window = True
    team = SIZE

    def defines(self):
        return {"SIZE": SIZE}

    def arguments(self):
        return [*self.inputs, self.output]


class Broken(Function):
    def configure(self, src: CLTensor, dst: CLTensor):
        self.chain.add(BrokenKernel(self.chain.device, Window(), [src.info], dst.info))


src = CLTensor.from_numpy(np.ones(SIZE, np.float32))
dst, function = CLTensor(src.info), Broken()
function.configure(src, dst)
guard.allocate([dst])
function.run()
dst.numpy()
