"""NCCL's collectives between processes and threads, and their misuse."""

import ctypes as C
import os
import tempfile
import threading
import time

from contract_cases import captured, case, stream, sync
from ffi import UniqueId, call, create, download, status, upload, zeros

NCCL_INT, NCCL_FLOAT, INVALID_USAGE = 2, 7, 5
RANK, FOLDER = int(os.environ.get("CASE_RANK", "0")), tempfile.gettempdir()


def meet(name):
    """A host-side barrier between the two ranks."""
    open(f"{FOLDER}/{name}{RANK}", "w").close()
    deadline = time.time() + 20
    while not os.path.exists(f"{FOLDER}/{name}{1 - RANK}"):
        assert time.time() < deadline
        time.sleep(0.01)


def shared_id():
    unique = UniqueId()
    if RANK == 0:
        call("ncclGetUniqueId", C.byref(unique))
        with open(f"{FOLDER}/id", "wb") as file:
            file.write(unique)
    meet("id")
    with open(f"{FOLDER}/id", "rb") as file:
        return UniqueId.from_buffer_copy(file.read())


def join(unique=None, rank=None):
    rank = RANK if rank is None else rank
    call("cudaSetDevice", rank)
    return create("ncclCommInitRank", 2, unique or shared_id(), rank)


def all_collectives(comm, rank):
    mine, out = upload(C.c_float, [1 + rank, 6 - 2 * rank]), zeros(16)
    for op, want in enumerate(([3, 10], [2, 24], [2, 6], [1, 4], [1.5, 5])):
        call("ncclAllReduce", mine, out, 2, NCCL_FLOAT, op, comm, None)
        assert download(C.c_float, out, 2) == want
    call("ncclAllGather", mine, out, 2, NCCL_FLOAT, comm, None)
    assert download(C.c_float, out, 4) == [1, 6, 2, 4]
    call("ncclReduceScatter", mine, out, 1, NCCL_FLOAT, 0, comm, None)
    assert download(C.c_float, out, 1) == [[3], [10]][rank]
    counts = upload(C.c_int, [3 + 4 * rank])
    call("ncclGroupStart")
    call("ncclBroadcast", mine, mine, 2, NCCL_FLOAT, 1, comm, None)
    call("ncclAllReduce", counts, counts, 1, NCCL_INT, 4, comm, None)
    call("ncclGroupEnd")
    assert download(C.c_float, mine, 2) == [2, 4] and download(C.c_int, counts, 1) == [5]
    call("ncclCommFinalize", comm)
    call("ncclCommDestroy", comm)
    return True


@case(ranks=2)
def nccl_processes():
    all_collectives(join(), RANK)


@case()
def nccl_threads():
    unique, passed = UniqueId(), []
    call("ncclGetUniqueId", C.byref(unique))
    threads = [
        threading.Thread(target=lambda rank=rank: passed.append(all_collectives(join(unique, rank), rank)))
        for rank in (0, 1)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert passed == [True, True]


@case()
def nccl_one_thread():
    comms, buffers = (C.c_void_p * 2)(), []
    call("ncclCommInitAll", comms, 2, None)
    call("ncclGroupStart")
    for rank in (0, 1):
        call("cudaSetDevice", rank)
        buffers.append(upload(C.c_float, [rank + 1]))
        call("ncclAllReduce", buffers[rank], buffers[rank], 1, NCCL_FLOAT, 0, comms[rank], None)
    call("ncclGroupEnd")
    for rank in (0, 1):
        call("cudaSetDevice", rank)
        assert download(C.c_float, buffers[rank], 1) == [3]


@case(ranks=2)
def nccl_peer_in_a_host_barrier():
    comm, data = join(), upload(C.c_float, [1])
    for _ in range(3):
        call("ncclAllReduce", data, data, 1, NCCL_FLOAT, 0, comm, None)
    if RANK == 0:
        sync()
    meet("barrier")
    assert download(C.c_float, data, 1) == [8]


@case(ranks=2)
def nccl_in_a_graph():
    comm, data, on = join(), upload(C.c_float, [1]), stream()
    sync()
    graph = captured(on, lambda: call("ncclAllReduce", data, data, 1, NCCL_FLOAT, 0, comm, on))
    for _ in range(3):
        call("cudaGraphLaunch", graph, on)
    sync()
    assert download(C.c_float, data, 1) == [8]


@case(ranks=2)
def nccl_abort_ends_a_wait():
    comm, data = join(), zeros(4)
    if RANK == 0:
        call("ncclAllReduce", data, data, 1, NCCL_FLOAT, 0, comm, None)
        threading.Timer(0.2, call, ("ncclCommAbort", comm)).start()
        sync()
    meet("end")


@case(CUDASIM_DEVICES="3")
def nccl_bfloat16_on_three_devices():
    comms, buffers = (C.c_void_p * 3)(), []
    call("ncclCommInitAll", comms, 3, None)
    call("ncclGroupStart")
    for rank, bits in enumerate((0x3F80, 0x4000, 0x4040)):  # 1, 2 and 3
        call("cudaSetDevice", rank)
        buffers.append(upload(C.c_uint16, [bits]))
        call("ncclAllReduce", buffers[rank], buffers[rank], 1, 9, 0, comms[rank], None)
    call("ncclGroupEnd")
    assert download(C.c_uint16, buffers[2], 1) == [0x40C0]


@case(ranks=2)
def nccl_duplicate_device():
    assert status("ncclCommInitRank", C.byref(C.c_void_p()), 2, shared_id(), RANK) == INVALID_USAGE


@case(dies="on rank 0", ranks=2)
def nccl_mismatch():
    comm, data = join(), zeros(8)
    call("ncclAllReduce", data, data, 1 + RANK, NCCL_FLOAT, 0, comm, None)
    sync()


@case(dies="rank 1 is gone", ranks=2)
def nccl_peer_dies():
    comm, data = join(), zeros(4)
    if RANK == 1:
        os._exit(0)
    call("ncclAllReduce", data, data, 1, NCCL_FLOAT, 0, comm, None)
    sync()


@case(dies="did not join", CUDASIM_NCCL_TIMEOUT="0.3")
def nccl_peer_never_arrives():
    unique = UniqueId()
    call("ncclGetUniqueId", C.byref(unique))
    join(unique)
