"""Solves a Poisson problem through petsc4py, and prints each residual to the last bit."""

from petsc4py import PETSc

grid = PETSc.DMDA().create([24, 24], stencil_width=1)
matrix = grid.createMatrix()
row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
(left, right), (bottom, top) = grid.getRanges()
for y in range(bottom, top):
    for x in range(left, right):
        row.index = (x, y)
        matrix.setValueStencil(row, row, 4)
        for point in [(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)]:
            if all(0 <= at < 24 for at in point):
                column.index = point
                matrix.setValueStencil(row, column, -1)
matrix.assemble()

solution, load = matrix.createVecs()
load.set(1)
solver = PETSc.KSP().create()
solver.setOperators(matrix)
solver.setMonitor(lambda _solver, step, norm: PETSc.Sys.Print(step, norm.hex()))
solver.solve(load, solution)
assert solver.getConvergedReason() > 0
