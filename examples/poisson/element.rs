//! The bilinear element with 2 × 2 Gauss points, and its stiffness on several cells at once.

/// How many cells the kernel takes at a time.
pub const LANES: usize = 8;
/// One number for each of those cells. The compiler turns loops over it into vector instructions.
pub type Lanes = [f64; LANES];

const LOW: f64 = 0.211_324_865_405_187_1;
const GAUSS: [[f64; 2]; 4] = [[LOW, LOW], [1. - LOW, LOW], [LOW, 1. - LOW], [1. - LOW, 1. - LOW]];

/// A Gauss point of one cell.
pub struct Point {
    pub position: [f64; 2],
    /// Its share of the cell's area.
    pub weight: f64,
    /// The value of each corner's shape function.
    pub shapes: [f64; 4],
    /// The entries ss, st and tt of weight × J⁻¹J⁻ᵀ, which is all the geometry in the stiffness.
    pub metric: [f64; 3],
}

pub fn gauss_points(corners: [[f64; 2]; 4]) -> [Point; 4] {
    GAUSS.map(|[s, t]| {
        let mix = |weights: [f64; 4]| [0, 1].map(|axis| dot(weights, corners.map(|c| c[axis])));
        let shapes = [(1. - s) * (1. - t), s * (1. - t), (1. - s) * t, s * t];
        let [[xs, ys], [xt, yt]] = slopes([s, t]).map(mix);
        let area = xs * yt - xt * ys;
        let metric = [xt * xt + yt * yt, -(xs * xt + ys * yt), xs * xs + ys * ys];
        let metric = metric.map(|entry| entry / (4. * area));
        Point { position: mix(shapes), weight: area / 4., shapes, metric }
    })
}

pub fn dot(a: [f64; 4], b: [f64; 4]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
}

/// The derivatives of the shape functions along s and along t.
fn slopes([s, t]: [f64; 2]) -> [[f64; 4]; 2] {
    [[t - 1., 1. - t, -t, t], [s - 1., -s, 1. - s, s]]
}

/// Each cell's stiffness times its corners' values `u`, from the metric at its Gauss points.
#[inline(never)]
pub fn stiffness_times(metrics: &[[Lanes; 3]; 4], u: &[Lanes; 4]) -> [Lanes; 4] {
    let mut result = [[0.; LANES]; 4];
    for (point, [ss, st, tt]) in GAUSS.into_iter().zip(metrics) {
        let [along_s, along_t] = slopes(point);
        for lane in 0..LANES {
            let u = [u[0][lane], u[1][lane], u[2][lane], u[3][lane]];
            let (us, ut) = (dot(along_s, u), dot(along_t, u));
            let (flux_s, flux_t) = (ss[lane] * us + st[lane] * ut, st[lane] * us + tt[lane] * ut);
            for corner in 0..4 {
                result[corner][lane] += along_s[corner] * flux_s + along_t[corner] * flux_t;
            }
        }
    }
    result
}
