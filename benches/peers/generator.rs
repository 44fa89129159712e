//! Layouts drawn from a seed, as lines like those of `layouts.txt`.

use testkit::Noise;

/// The kinds take turns, and each one's name starts the names of its layouts.
pub const KINDS: [(&str, Kind); 8] = [
    ("field", field),
    ("column", column),
    ("short-rows", short_rows),
    ("long-rows", long_rows),
    ("box", subarray),
    ("ascending", |draw| list(draw, false)),
    ("shuffled", |draw| list(draw, true)),
    ("ragged", ragged),
];

/// Gives the constructor's name and its numbers.
type Kind = fn(&mut Draw) -> (&'static str, Vec<usize>);

const LINE: usize = 64;
const LEAST_FOOTPRINT: usize = 2 << 10;
const MOST_SPAN: usize = 96 << 20;

/// `count` layouts. The cache lines that those of each kind touch rise evenly, on a logarithmic
/// scale, to `most_footprint` bytes, so that each kind falls on both sides of each cache level.
pub fn layouts(seed: u64, count: usize, most_footprint: usize) -> String {
    let (mut noise, turns) = (Noise(seed), count.div_ceil(KINDS.len()));
    let line = |number: usize| {
        let ((name, kind), turn) = (KINDS[number % KINDS.len()], number / KINDS.len());
        let share = (turn as f64 + fraction(&mut noise)) / turns as f64;
        let footprint = between(LEAST_FOOTPRINT, most_footprint, share);
        let (width, noise) = (noise.pick(&[4, 8]), Noise(noise.bits()));
        let (constructor, numbers) = kind(&mut Draw { noise, width, footprint });
        let numbers: Vec<_> = numbers.iter().map(usize::to_string).collect();
        format!("{name}-{turn} {constructor} f{} {}\n", 8 * width, numbers.join(" "))
    };
    (0..count).map(line).collect()
}

fn fraction(noise: &mut Noise) -> f64 {
    noise.bits() as f64 / u64::MAX as f64
}

/// The number that lies `share` of the way from `least` to `most`, on a logarithmic scale.
fn between(least: usize, most: usize, share: f64) -> usize {
    let ratio = (most + 1) as f64 / least as f64;
    most.min((least as f64 * ratio.powf(share)) as usize)
}

/// What a layout is drawn from. Lengths and strides count elements of `width` bytes.
pub struct Draw {
    noise: Noise,
    width: usize,
    footprint: usize,
}

impl Draw {
    fn number(&mut self, least: usize, most: usize) -> usize {
        between(least, most, fraction(&mut self.noise))
    }

    /// A quarter are powers of two, which arrays often have and caches dislike.
    fn stride(&mut self, least: usize, most: usize) -> usize {
        let stride = self.number(least, most);
        if self.noise.one_in(4) { stride.next_power_of_two() } else { stride }
    }

    /// How many blocks fill the footprint, if they start `pitch` apart on average.
    fn count(&self, block: usize, pitch: usize) -> usize {
        let (block, pitch) = (block * self.width, pitch * self.width);
        let touched = pitch.min(block + LINE - self.width);
        (self.footprint / touched).min(MOST_SPAN / pitch).max(2)
    }

    fn vector(&self, block: usize, stride: usize) -> (&'static str, Vec<usize>) {
        ("vector", vec![self.count(block, stride), block, stride])
    }
}

/// A few numbers from each of an array of records.
fn field(draw: &mut Draw) -> (&'static str, Vec<usize>) {
    let block = draw.number(1, 4);
    let gap = draw.number(1, 12);
    draw.vector(block, block + gap)
}

fn column(draw: &mut Draw) -> (&'static str, Vec<usize>) {
    let stride = draw.stride(32, 8192);
    draw.vector(1, stride)
}

fn short_rows(draw: &mut Draw) -> (&'static str, Vec<usize>) {
    let block = draw.number(2, 32);
    let stride = draw.stride(block + 8, 4096);
    draw.vector(block, stride)
}

fn long_rows(draw: &mut Draw) -> (&'static str, Vec<usize>) {
    let block = draw.number(33, (draw.footprint / draw.width / 4).clamp(33, 8192));
    let stride = draw.stride(block + 1, 8 * block);
    draw.vector(block, stride)
}

/// A face of a three-dimensional grid, 1 to 4 points deep, with 1 to 6 numbers at each point.
fn subarray(draw: &mut Draw) -> (&'static str, Vec<usize>) {
    let (depth, numbers, thin) =
        (draw.number(1, 4), draw.number(1, 6), draw.noise.pick(&[1, 2, 2]));
    let point = numbers * draw.width;
    let touched = if thin == 2 { depth * point + LINE - draw.width } else { depth * point };
    let widest = ((MOST_SPAN / point) as f64).cbrt() as usize - 2 * depth;
    let side = (draw.footprint / touched).isqrt().clamp(depth + 1, widest);
    let (whole, mut part) = (side + 2 * depth, [side; 3]);
    part[thin] = depth;
    let sizes = [whole, whole, whole, numbers];
    ("subarray", [&sizes[..], &part, &[numbers, depth, depth, depth, 0]].concat())
}

fn list(draw: &mut Draw, shuffled: bool) -> (&'static str, Vec<usize>) {
    let (block, sparseness) = (draw.number(1, 24), draw.number(2, 64));
    let count = draw.count(block, block * sparseness);
    ("indexed-block", vec![count, block, count * sparseness, shuffled.into()])
}

fn ragged(draw: &mut Draw) -> (&'static str, Vec<usize>) {
    let (longest, longest_gap) = (draw.number(2, 128), draw.number(1, 256));
    let count = draw.count(longest.div_ceil(2), (longest + longest_gap) / 2 + 1);
    ("indexed", vec![count, longest, longest_gap])
}
