"""Every rank of a job runs these, in the same order."""

import gc
import os
import signal
import threading
import time
import unittest

import numpy as np
from numpy.testing import assert_array_equal

import sateen

job = sateen.init()
me, size = job.rank, job.size
right, left = (me + 1) % size, (me - 1) % size
PAIR = np.dtype([("x", "f4"), ("Owner", "i2")])


def random_index(random, shape):
    def part(extent):
        start, stop = (None if random.random() < 0.4 else int(random.integers(-extent - 1, extent + 2)) for _ in "ab")
        return [
            slice(start, stop, [None, 1, 2, 3, -1, -2][random.integers(6)]),
            slice(None),
            int(random.integers(-extent, extent)),
            random.integers(-extent, extent),
            random.integers(-extent, extent, 4),
            random.integers(0, extent, (2, 1)).astype(np.int32),
            random.integers(0, extent, 4).tolist(),
        ][random.integers(7)]

    parts = [part(extent) for extent in shape[: random.integers(1, len(shape) + 1)]]
    form = random.integers(8)
    if form == 0:
        return random.random(shape) < 0.5
    if form == 1:
        return (..., part(shape[-1]))
    return parts[0] if form == 2 else (*parts, None) if form == 3 else tuple(parts)


class Windows(unittest.TestCase):
    def test_any_index_acts_as_in_numpy(self):
        random = np.random.default_rng(me)
        for shape, dtype, order in [
            ((9,), "f8", "C"),
            ((6, 5), "i8", "C"),
            ((4, 5, 3), "i2", "F"),
            ((5, 4), "c8", "C"),
        ]:
            window, model = sateen.Window(job, shape, dtype, order), np.zeros(shape, dtype)
            for step in range(240):
                index = random_index(random, shape)
                picked = np.shape(model[index])
                # Reversed and strided, or a scalar, or a row that broadcasts, or of another dtype.
                wide = random.integers(0, 9, (*picked, 2)).astype(dtype)
                values = [np.flip(wide[..., 0]), 3, wide[..., 1][:1] if picked else 4, wide[..., 0].real.astype("u1")][
                    step % 4
                ]
                if step % 3 == 0:
                    window[right][index] = model[index] = values
                else:
                    window[right].accumulate(index, values)
                    np.add.at(model, index, values)
                assert_array_equal(window[right][index], model[index], err_msg=repr(index))
                window[right].get(index, wide[..., 1])
                assert_array_equal(wide[..., 1], model[index])
                self.assertEqual(np.shape(window[right][index]), picked)
            job.barrier()
            assert_array_equal(window.local, job.all_gather(model)[left])
            window.free()

    def test_shapes_differ_and_records_move_as_bytes(self):
        window = sateen.Window(job, (me, 2), PAIR)
        self.assertEqual([view.shape for view in window], [(rank, 2) for rank in range(size)])
        window[right][:, 1] = np.array((1.5, me), PAIR)
        job.barrier()
        self.assertEqual(window.local.tolist(), [[(0, 0), (1.5, left)]] * me)
        self.assertRaises(TypeError, window[right].accumulate, ..., window.local[:0])

    def test_dates_move_and_hidden_fields_do_not(self):
        dates = sateen.Window(job, 2, "M8[s]")
        dates[right][1] = np.datetime64("2020")
        self.assertEqual(dates[right][1], np.datetime64("2020"))
        self.assertRaises(TypeError, dates[right].get, ..., np.zeros(2, "m8[s]"))
        ring = sateen.Forest(job, 1, right, [0], leaves=[1])
        records = np.array([(me, 1), (-1, 2)], PAIR)
        ring.broadcast(records[["x"]])
        self.assertEqual(records.tolist(), [(me, 1), (right, 2)])
        self.assertRaises(TypeError, ring.broadcast, np.zeros(2, [("x", "f8"), ("tag", "O")])[["x"]])

    def test_values_may_overlap_their_target(self):
        window = sateen.Window(job, 5000)
        window.local[:] = np.arange(5000)
        window[me][1:] = window.local[:-1]
        window[me].get(slice(None, None, -1), window.local)
        assert_array_equal(window.local, [*range(4998, -1, -1), 0])

    def test_atomics(self):
        for dtype in ("i8", "u4"):
            window = sateen.Window(job, 3, dtype)
            self.assertEqual(sorted(job.all_gather(window[0].fetch_op(0, 1))), list(range(size)))
            self.assertEqual([window[right].compare_swap(1, 0, value) for value in (7, 9)], [0, 7])
            assert_array_equal(window[right].fetch_op([1, 1], [8, 2], "max"), [7, 8])
            window.fence()
            window[right][2] = 5
            self.assertEqual(window.wait_until(2, ">=", 5), 5)
            self.assertEqual(window.local[1], 8)
            self.assertRaises(TimeoutError, window.wait_until, 2, "<", 0, timeout=0.002)

    def test_mistakes_raise_and_change_nothing(self):
        window = sateen.Window(job, (4, 3))
        view, frozen = window[right], np.broadcast_to(0.0, 3)
        for index in [4, (0, -4), (0, 0, 0), 10**30, [0, 4], np.array([-5]), (..., ...), 1.5, "a", ([0], [3])]:
            self.assertRaises(IndexError, view.__setitem__, index, 1)
        for values in [np.ones(2), np.ones((2, 3)), "text"]:
            self.assertRaises(ValueError, view.__setitem__, 0, values)
        self.assertRaises(IndexError, window.__getitem__, size)
        self.assertRaises(ValueError, view.accumulate, 0, 1.0, "mean")
        self.assertRaises(ValueError, view.accumulate, 0, 1.0, "xor")
        for out in [frozen, np.zeros(2), np.zeros(3, "f4"), np.zeros(3, object), bytearray(24)]:
            self.assertRaises((TypeError, ValueError), view.get, 0, out)
        job.barrier()
        self.assertFalse(window.local.any())
        for dtype, shape in [(object, 1), ("f8", -1 if me == 0 else 1), ("f8", (1 << 40, 1 << 40)), ("f8", 1 << 50)]:
            self.assertRaises((ValueError, sateen.Error), sateen.Window, job, shape, dtype)

    def test_an_array_outlives_its_window(self):
        window = sateen.Window(job, 1 << 16)
        local, view = window.local[::2], window[right]
        window.free()
        self.assertRaises(sateen.Error, view.__getitem__, 0)
        self.assertRaises(sateen.Error, window.free)
        del window, view
        gc.collect()
        local[:] = 2
        self.assertEqual(local.sum(), 1 << 16)


class Waits(unittest.TestCase):
    def test_a_wait_releases_the_gil(self):
        window = sateen.Window(job, 1, int)
        threading.Timer(0.02, window[me].__setitem__, (0, 1)).start()
        self.assertEqual(window.wait_until(0, "==", 1, timeout=30), 1)

    def interrupt(self, call, *arguments):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        self.assertRaises(KeyboardInterrupt, call, *arguments)

    def test_a_wait_heeds_ctrl_c(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        self.interrupt(sateen.Window(job, 1).wait_until, 0, "==", 1)
        team = job.split(0)
        if me == 0 and size > 1:
            self.interrupt(team.barrier)
        job.barrier()

    @unittest.skipUnless(os.environ.get("SATEEN_PATH") == "packed" and size > 1, "needs a peer that must answer")
    def test_an_interrupted_get_keeps_its_array(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        window, peer = sateen.Window(job, 1 << 18), job.all_gather(os.getpid())[1]
        window[right][0] = 1
        job.barrier()
        if me == 0:
            os.kill(peer, signal.SIGSTOP)
            try:
                time.sleep(0.05)
                self.interrupt(window[1].__getitem__, ...)
                gc.collect()
                others = [np.full(1 << 18, 7.0) for _ in range(4)]
            finally:
                os.kill(peer, signal.SIGCONT)
            self.assertEqual(window[1][0], 1)
            self.assertTrue(all((other == 7).all() for other in others))
        job.barrier()


class Collectives(unittest.TestCase):
    def test_each_gives_the_serial_result(self):
        every = np.arange(size * size * 6).reshape(size, size, 6)
        mine = every[me]
        assert_array_equal(job.all_reduce(mine.T[::2]), every.sum(0).T[::2])
        assert_array_equal(job.scan(mine), every[: me + 1].sum(0))
        assert_array_equal(job.broadcast(mine, size - 1), every[-1])
        assert_array_equal(job.all_gather(mine), every)
        assert_array_equal(job.scatter(mine), every[0, me])
        assert_array_equal(job.all_to_all(mine), every[:, me])
        assert_array_equal(job.gather(mine), every if me == 0 else None)
        self.assertEqual(job.reduce(me + 0.5, "max"), size - 0.5 if me == 0 else None)
        assert_array_equal(job.exchange(mine, range(size)), every[:, me])
        self.assertEqual(job.exchange(np.zeros(0, PAIR), []).shape, (0,))
        self.assertEqual(job.split(me % 2).rank, me // 2)
        self.assertIsNone(job.split(None))

    def test_one_ranks_mistake_reaches_all(self):
        for bad in [[None], [[1], [2, 3]], "text"]:
            self.assertRaises((TypeError, ValueError), job.all_reduce, bad if me == 0 else [1])
        self.assertRaises(ValueError, job.broadcast, 1, -1 if me == 0 else 0)
        self.assertRaises((ValueError, IndexError), job.exchange, [1.0], [size if me == 0 else 0])
        self.assertRaises(ValueError, sateen.Forest, job, 1, 0, [-1 if me == 0 else 0])
        self.assertRaises(ValueError, sateen.Forest.from_global, job, me, 1, [-1 if me == 0 else 0])
        if size > 1:
            self.assertRaises(ValueError, job.broadcast, 1.5 if me == 0 else 0)
        self.assertEqual(job.all_reduce(1), size)


class Forests(unittest.TestCase):
    def test_a_ring(self):
        ring = sateen.Forest(job, 3, right, [0], leaves=[3])
        x = np.arange(8).reshape(4, 2) + 10 * me
        with ring.broadcasting(x):
            self.assertEqual(x[0, 0], 10 * me)
        ring.reduce(x[:, 1])
        self.assertEqual(x[[0, 3]].tolist(), [[10 * me, 20 * me + 2], [10 * right, 10 * right + 1]])
        ghosts = np.zeros(2, PAIR)
        sateen.Forest.from_global(job, 2 * me, 2, [2 * right + 1, 0]).broadcast(
            np.array([(0, me), (1, me)], PAIR), ghosts
        )
        self.assertEqual(ghosts.tolist(), [(1, right), (0, 0)])
        for bad in [x[:3], x.astype(object), x.tolist(), np.broadcast_to(x, x.shape)]:
            self.assertRaises((TypeError, ValueError), ring.broadcast, bad)
        ring.broadcast(x)

    def test_halos_take_arrays_of_either_order(self):
        sizes, layers = (size * (size + 1) // 2, 4, 3), [(1, 0), (2, 1), (1, 1)]
        whole = np.arange(np.prod(sizes) * 2).reshape(*sizes, 2)
        padded = np.pad(whole, [*layers, (0, 0)], "wrap")
        for orders in ["CF", "FC", "CF"[me % 2] * 2]:
            halo = sateen.Halo(job, sizes, layers, periodic=True, box=True, cuts=[range(1, size + 1)])
            self.assertEqual((halo.owner((-1, 0, 0)), halo.owned_by(0)[0]), (size - 1, slice(0, 1)))
            for order in orders:
                u = np.zeros((*halo.shape, 2), int, order)
                u[halo.inside] = whole[halo.owned]
                halo.broadcast(u)
                assert_array_equal(u, padded[halo.owned[0].start :][: halo.shape[0]])
                u[...] = 1
                halo.reduce(u[..., 0])
                self.assertEqual(job.all_reduce(u[halo.inside][..., 0].sum()), job.all_reduce(np.prod(halo.shape)))
            # With three ranks or fewer, all are its neighbours.
            self.assertRaises(ValueError, halo.broadcast, u[1:] if me == 0 else u)
            halo.broadcast(u)


if __name__ == "__main__":
    unittest.main(failfast=True)
