//! Times each main kernel on one thread, beside one plain pass over as many bytes.
//!
//! `cargo bench -p dtrs-core --features probes`

use std::hint::black_box;
use std::time::{Duration, Instant};

use dtrs_core::{Cpu, Result, Runtime, Tuning, probes};

fn best_of_five(run: &mut dyn FnMut()) -> Duration {
    let once = |_| {
        let start = Instant::now();
        run();
        start.elapsed()
    };
    (0..5).map(once).min().unwrap_or_default()
}

fn main() -> Result<()> {
    let memory = vec![1u64; 1 << 26];
    let pass = best_of_five(&mut || {
        _ = black_box(black_box(&memory).iter().fold(0, |bits, word| bits ^ word))
    });
    let bytes_per_second = size_of_val(&memory[..]) as f64 / pass.as_secs_f64();
    println!("One pass reads {:.1} GB/s.", bytes_per_second / 1e9);
    for cpu in [Cpu::Avx512, Cpu::Avx2, Cpu::Portable] {
        let tuning = Tuning { cpu, ..Tuning::default() }.on_this_thread();
        let report = |name: &str, bytes: usize, run: &mut dyn FnMut()| {
            let seconds = best_of_five(run).as_secs_f64();
            let passes = seconds * bytes_per_second / bytes as f64;
            println!("| {name} | {cpu:?} | {:.1} ms | {passes:.1} passes |", seconds * 1e3);
        };
        Runtime::run(1, 0, tuning, || false, |runtime| probes::for_each_kernel(runtime, report))?;
    }
    Ok(())
}
