//! Neighbour reduce.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use sateen::raw::{Side, refuse};
use sateen::{Layout, Neighbourhood, Result};

use crate::arguments::{Output, array, handle, on_all, rank_from, take};
use crate::element::{op_from, sateen_op};
use crate::forest_exchange::sateen_exchange;
use crate::layout::{sateen_type, type_from};
use crate::placement::ArrayPlacement;
use crate::team::sateen_team;

/// For each neighbour, a type of what to send it, and one of where its data combine. Types may
/// overlap and differ in size, and a rank may be its own neighbour. The send buffer acts as the
/// leaves of a forest and the receive buffer as its roots, with the same order and the same errors.
pub struct sateen_neighbourhood {
    pub(crate) neighbourhood: Arc<Neighbourhood>,
    pub(crate) placement: ArrayPlacement,
}

/// # Safety
/// The C contract.
unsafe fn edges(
    count: usize,
    ranks: *const c_int,
    types: *const *mut sateen_type,
    [ranks_name, types_name, type_name]: [&str; 3],
) -> Result<Vec<(usize, Layout)>> {
    // SAFETY: as the caller promises.
    unsafe {
        let pairs = array(ranks, count, ranks_name)?.iter().zip(array(types, count, types_name)?);
        let edge = |(&rank, &of): (&c_int, &*mut sateen_type)| {
            let of = type_from(of, type_name)?;
            if of.device.is_some() {
                refuse!(
                    Unsupported,
                    "`{type_name}` is a device type; use a plain one, and then \
                     sateen_neighbourhood_on_device"
                );
            }
            Ok((rank_from(rank)?, of.layout.clone()))
        };
        pairs.map(edge).collect()
    }
}

calls!(
    /// Pairs each send type with the receive type that its rank lists for this one; several between the
    /// same ranks pair in order, and empty ones are ignored. Collective. A pair has equally many
    /// elements, types have one primitive, and none reaches before its base.
    fn sateen_neighbourhood_create(
        team: *mut sateen_team,
        send_count: usize,
        send_ranks: *const c_int,
        send_types: *const *mut sateen_type,
        receive_count: usize,
        receive_ranks: *const c_int,
        receive_types: *const *mut sateen_type,
        out: *mut *mut sateen_neighbourhood,
    ) {
        let team = &handle(team, "team")?.team;
        let (sends, receives, out) = on_all(team, || {
            let names = ["send_ranks", "send_types", "send_types[i]"];
            let sends = edges(send_count, send_ranks, send_types, names)?;
            let names = ["receive_ranks", "receive_types", "receive_types[i]"];
            let receives = edges(receive_count, receive_ranks, receive_types, names)?;
            Ok((sends, receives, Output::new(out, "out")?))
        })?;
        let neighbourhood = Arc::new(Neighbourhood::new(team, &sends, &receives)?);
        out.give(sateen_neighbourhood { neighbourhood, placement: ArrayPlacement::default() });
        Ok(())
    }

    /// Combines what each neighbour sends into `receive`, which may be the same buffer as `send`.
    fn sateen_neighbourhood_reduce(
        neighbourhood: *mut sateen_neighbourhood,
        send: *const c_void,
        receive: *mut c_void,
        op: sateen_op,
    ) {
        let sateen_neighbourhood { neighbourhood: this, placement } =
            handle(neighbourhood, "neighbourhood")?;
        this.run(
            op_from(op),
            placement.array(Side::Leaves, send),
            placement.array(Side::Roots, receive),
        )
    }

    /// Begins a neighbour reduce, which sateen_neighbourhood_end ends.
    fn sateen_neighbourhood_begin_reduce(
        neighbourhood: *mut sateen_neighbourhood,
        send: *const c_void,
        op: sateen_op,
        exchange: *mut sateen_exchange,
    ) {
        let sateen_neighbourhood { neighbourhood: this, placement } =
            handle(neighbourhood, "neighbourhood")?;
        let op = Output::new(exchange, "exchange").and(op_from(op));
        let begun = this.begin(op, placement.array(Side::Leaves, send))?;
        Output::new(exchange, "exchange").map(|exchange| exchange.set(begun))
    }

    /// As sateen_forest_end.
    fn sateen_neighbourhood_end(
        neighbourhood: *mut sateen_neighbourhood,
        exchange: sateen_exchange,
        receive: *mut c_void,
    ) {
        let sateen_neighbourhood { neighbourhood: this, placement } =
            handle(neighbourhood, "neighbourhood")?;
        this.end(exchange, placement.array(Side::Roots, receive))
    }

    /// As sateen_forest_free.
    fn sateen_neighbourhood_free(neighbourhood: *mut sateen_neighbourhood) {
        let last = Arc::into_inner(take(neighbourhood, "neighbourhood")?.neighbourhood);
        last.map_or(Ok(()), Neighbourhood::free)
    }
);
