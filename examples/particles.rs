//! Particles drift around a ring that the ranks share out in equal arcs. After each step a sparse
//! exchange hands every particle to the rank whose arc it is on. No rank knows who will send to it.
//!
//! Run it with `sateen run -n RANKS`.

use bytemuck::{Pod, Zeroable};
use sateen::{Job, Op, Result};

const PARTICLES: u64 = 20_000;
const STEPS: usize = 40;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    /// From 0 to 1 around the ring.
    position: f64,
    velocity: f64,
    id: u64,
}

impl Particle {
    fn new(id: u64) -> Self {
        Self { position: id as f64 / PARTICLES as f64, velocity: 0.1 * (id as f64).sin(), id }
    }

    fn drift(&mut self) {
        self.position = (self.position + self.velocity + 1.0).fract();
    }
}

fn main() -> Result<()> {
    let job = Job::init()?;
    let owner = |particle: &Particle| (particle.position * job.size() as f64) as usize;
    let mut mine: Vec<_> =
        (0..PARTICLES).map(Particle::new).filter(|it| owner(it) == job.rank()).collect();
    let mut arrived = Vec::new();

    for _ in 0..STEPS {
        mine.iter_mut().for_each(Particle::drift);
        let owners: Vec<usize> = mine.iter().map(owner).collect();
        job.exchange(&mine, &owners, &mut arrived)?;
        std::mem::swap(&mut mine, &mut arrived);
    }

    for particle in &mine {
        let mut alone = Particle::new(particle.id);
        (0..STEPS).for_each(|_| alone.drift());
        assert_eq!((particle.position, owner(particle)), (alone.position, job.rank()));
    }
    let mut totals = [mine.len() as u64, mine.iter().map(|particle| particle.id).sum()];
    job.reduce(0, &mut totals, Op::Sum)?;
    if job.rank() == 0 {
        assert_eq!(totals, [PARTICLES, PARTICLES * (PARTICLES - 1) / 2]);
        println!("{PARTICLES} particles are with their owners after {STEPS} steps");
    }
    job.finalize()
}
