"""Run the files of `weftcl export` with plain PyOpenCL, and without weftcl.

python replay_export.py FOLDER inputs.npz outputs.npz

The .npz files hold arrays by name. PYOPENCL_CTX chooses the device.
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl


class Export:
    def __init__(self, folder, queue):
        self.queue, context = queue, queue.context
        self.manifest = manifest = json.loads((folder / "manifest.json").read_bytes())
        if manifest["format"] != 1:
            raise ValueError(f"{folder} has format {manifest['format']}, but this reads format 1")
        weights = (folder / manifest["weights"]["file"]).read_bytes()
        if hashlib.sha256(weights).hexdigest() != manifest["weights"]["sha256"]:
            raise ValueError(f"the weights in {folder} are not those of its manifest")

        self.buffers = []
        for entry in manifest["buffers"]:
            size, start = entry["bytes"], entry["weights_offset"]
            self.buffers.append(cl.Buffer(context, cl.mem_flags.READ_WRITE, size))
            if start is not None:
                cl.enqueue_copy(queue, self.buffers[-1], weights[start : start + size])

        programs = [
            cl.Program(context, (folder / entry["file"]).read_text("utf-8")).build(entry["options"])
            for entry in manifest["programs"]
        ]
        # Each launch has a kernel object of its own, so that arguments are set only once.
        self.launches = []
        for launch in manifest["launches"]:
            kernel = cl.Kernel(programs[launch["program"]], launch["kernel"])
            for index, argument in enumerate(launch["arguments"]):
                if "buffer" in argument:
                    kernel.set_arg(index, self.buffers[argument["buffer"]])
                else:
                    kernel.set_arg(index, np.array(argument["words"], np.int32))
            self.launches.append((kernel, (launch["global_size"],), (launch["local_size"],)))

    def run(self, inputs):
        for end in self.manifest["inputs"]:
            array = np.asarray(inputs[end["name"]], order="C")
            if (list(array.shape), array.dtype) != (end["shape"], end["dtype"]):
                raise ValueError(f"{end['name']!r} must be {end['dtype']} {end['shape']}")
            if array.size:
                cl.enqueue_copy(self.queue, self.buffers[end["buffer"]], array)
        for launch in self.launches:
            cl.enqueue_nd_range_kernel(self.queue, *launch)
        outputs = {}
        for end in self.manifest["outputs"]:
            array = outputs[end["name"]] = np.empty(end["shape"], end["dtype"])
            if array.size:
                cl.enqueue_copy(self.queue, array, self.buffers[end["buffer"]])
        return outputs


if __name__ == "__main__":
    folder, input_file, output_file = map(Path, sys.argv[1:])
    export = Export(folder, cl.CommandQueue(cl.create_some_context(interactive=False)))
    np.savez(output_file, **export.run(np.load(input_file)))
