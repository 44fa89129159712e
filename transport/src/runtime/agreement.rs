//! A step of start-up that fails on all ranks or on none.

use bytemuck::{Pod, Zeroable};

use crate::host::{Need, check_memory};
use crate::text::ShortText;
use crate::{Error, Result, refuse};

/// Returns every rank's bytes, in rank order.
pub type AllGather<'a> = &'a mut dyn FnMut(&[u8]) -> Result<Vec<u8>>;

type ErrorText = ShortText<256>;

/// Gathers one value from each of `size` ranks through `all_gather`. If any rank has an error
/// instead, it gets that back, and the others get the first such error with its rank.
pub(super) fn gather_or_fail<T: Pod>(
    mine: Result<T>,
    size: usize,
    all_gather: AllGather<'_>,
) -> Result<Vec<T>> {
    let failure = mine.as_ref().err().cloned();
    gather_outcomes(mine, size, all_gather).and_then(|all| all).map_err(|it| failure.unwrap_or(it))
}

/// As [`gather_or_fail`], for a step that the ranks can try again. The inner error is the first
/// rank's to have one, with its rank. After the outer one, nothing more can be gathered.
pub(super) fn gather_outcomes<T: Pod>(
    mine: Result<T>,
    size: usize,
    all_gather: AllGather<'_>,
) -> Result<Result<Vec<T>>> {
    // The launcher's copy, the gathered bytes and the values.
    if let Err(limit) = check_memory(Need::Heap(3 * (size * size_of::<T>()) as u128)) {
        refuse!(System, "the start-up of {size} ranks exceeds {limit}");
    }
    let mut gather = |mine: &[u8]| {
        let all = all_gather(mine)?;
        if all.len() != size * mine.len() {
            refuse!(
                Launcher,
                "an all-gather gave {} bytes for {size} ranks of {} each",
                all.len(),
                mine.len()
            );
        }
        Ok(all)
    };
    let mut record =
        bytemuck::bytes_of(&mine.as_ref().map_or(T::zeroed(), |value| *value)).to_vec();
    record.push(mine.is_err().into());
    let all = gather(&record)?;
    let records = || all.chunks_exact(record.len()).map(|record| record.split_at(size_of::<T>()));
    let Some(rank) = records().position(|(_, has_failed)| has_failed != [0]) else {
        return Ok(Ok(records().map(|(value, _)| bytemuck::pod_read_unaligned(value)).collect()));
    };
    // Only a failure pays for the text.
    let error_text = mine
        .as_ref()
        .map_or_else(|error| ErrorText::new(&error.encode(usize::MAX)), |_| ErrorText::zeroed());
    let error_texts = gather(bytemuck::bytes_of(&error_text))?;
    let error = Error::decode(bytemuck::cast_slice::<u8, ErrorText>(&error_texts)[rank].bytes());
    Ok(Err(error.during(format_args!("rank {rank} failed"))))
}
