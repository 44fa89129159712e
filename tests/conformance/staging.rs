//! A transfer of any size needs little memory beside its two ends.

use sateen::{Layout, Primitive, Sink, Source};
use testkit::rank::{assert_same, contents};
use testkit::settings::{RINGS, TCP};

/// The layout passes over the same 8 MiB again and again. That spares the machine two gigabytes,
/// and keeps the transfer on the packed path, which is the one that stages.
#[test]
fn a_strided_gibibyte_needs_under_16_mib() {
    const WORDS: usize = 1 << 20;
    for (name, settings) in [("rings", RINGS), ("TCP", TCP)] {
        let outcome = testkit::job(2).with(settings).run_as_rank(|me| {
            let layout = Layout::strided(Primitive::U64, 32, &[WORDS / 64, 256], &[64, 0]).unwrap();
            assert_eq!(layout.bytes(), 1 << 30);
            let (window, source) = (me.window_of(&vec![1_u64; WORDS]), vec![2_u64; WORDS]);
            let mut back = vec![1_u64; WORDS];
            let grown = testkit::gauges::peak_growth(|| {
                me.barrier().unwrap();
                if me.rank() == 0 {
                    window.put(Source::new(&source, &layout), 1, 0, &layout).unwrap();
                    window.get(Sink::new(&mut back, &layout), 1, 0, &layout).unwrap();
                }
                me.barrier().unwrap();
            });
            let extra = grown >> 10;
            println!("rank {} took {extra} KiB more over {name}", me.rank());
            assert!(extra < 16 << 10, "{extra} KiB");

            let expected = [[2_u64; 32], [1; 32]].as_flattened().repeat(WORDS / 64);
            assert_same(&if me.rank() == 0 { back } else { contents(&window) }, &expected, name);
        });
        if let Some(outcome) = outcome {
            print!("{}", outcome.stdout);
        }
    }
}
