//! What is measured: operations between a contiguous origin and target layouts of `f64`.

use sateen::{Layout, Order, Path, Primitive::F64};
use sateen_transport::planner::{Access, Reach, plan};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Put,
    Get,
    Accumulate,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Put => "put",
            Self::Get => "get",
            Self::Accumulate => "accumulate",
        }
    }

    pub fn access(self) -> Access {
        match self {
            Self::Put => Access::Write,
            Self::Get => Access::Read,
            Self::Accumulate => Access::Atomic,
        }
    }
}

pub struct Case {
    pub operation: Operation,
    pub name: &'static str,
    /// It starts at or after its base, and repeats no element.
    pub layout: Layout,
    pub origin: Layout,
}

impl Case {
    pub fn new(operation: Operation, name: &'static str, layout: Layout) -> sateen::Result<Self> {
        Ok(Self { operation, name, origin: Layout::contiguous(F64, layout.elements())?, layout })
    }

    /// The path that the planner picks.
    pub fn planned(&self, reach: &Reach) -> Path {
        plan(reach, self.operation.access(), &self.origin, &self.layout).path
    }

    pub fn can_take(&self, path: Path) -> bool {
        (self.operation, path) != (Operation::Accumulate, Path::Native)
    }
}

/// Every operation on every layout, or a few of them if `quick`.
pub fn list(quick: bool) -> sateen::Result<Vec<Case>> {
    use Operation::*;
    const ALL: &[Operation] = &[Put, Get, Accumulate];
    const SCATTERED: i64 = 4096;
    // Triangular numbers modulo a power of two visit no place twice.
    let scattered: Vec<i64> = (0..SCATTERED).map(|i| i * (i + 1) / 2 % (8 * SCATTERED)).collect();
    let layouts = [
        ("one element", Layout::contiguous(F64, 1), ALL),
        ("contiguous", Layout::contiguous(F64, 1 << 17), &[Put]),
        ("64 KiB blocks", Layout::vector(F64, 16, 8192, 2 * 8192), &[]),
        ("1 KiB blocks", Layout::vector(F64, 1024, 128, 256), &[Put]),
        ("every 2nd", Layout::vector(F64, 4096, 1, 2), ALL),
        ("3-D face", Layout::subarray(F64, &[64; 3], &[64, 64, 2], &[0, 0, 62], Order::C), &[]),
        ("index list", Layout::indexed_block(F64, 1, &scattered), &[Put]),
    ];
    let mut cases = Vec::new();
    for &operation in ALL {
        for (name, layout, when_quick) in &layouts {
            if !quick || when_quick.contains(&operation) {
                cases.push(Case::new(operation, name, layout.clone()?)?);
            }
        }
    }
    Ok(cases)
}
