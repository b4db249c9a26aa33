"""cri.py DIRECTORY pull|pinned IMAGE: asks the runtime at crio.sock there. gRPC's threads do not bear a test's forks."""

import os
import sys

import grpc  # type: ignore[import]

from rigs.crio_pins import field, fields

os.chdir(sys.argv[1])
method = "/runtime.v1.ImageService/" + {"pull": "PullImage", "pinned": "ImageStatus"}[sys.argv[2]]
answer = grpc.insecure_channel("unix:crio.sock").unary_unary(method)(field(1, field(1, sys.argv[3].encode())))
if sys.argv[2] == "pinned":
    print(any(any(fields(image, 8)) for image in fields(answer, 1)))
