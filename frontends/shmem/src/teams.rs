//! Making, asking and destroying teams and their contexts.

use std::ffi::{c_int, c_long};
use std::sync::Arc;

use crate::call::{Result, array, locked, output};
use crate::context::{self, Context, ContextHandle};
use crate::job::{Job, if_running, running};
use crate::team::{self, Team, TeamHandle};

const NUM_CONTEXTS: c_long = 1;
/// Further contexts share the default one's stream, since each may take an endpoint of the fabric.
const MAX_STREAMS: usize = 64;

/// What `shmem_team_config_t` holds.
type Config = c_int;

/// The team of those that give the same colour, in the order of their keys. Collective.
///
/// # Safety
/// `config` is null or valid.
unsafe fn split(
    parent: &Team,
    place: Option<(i64, i64)>,
    (config, mask): (*const Config, c_long),
) -> Result<TeamHandle> {
    // SAFETY: as the caller promises.
    let contexts = unsafe { array(config, usize::from(mask & NUM_CONTEXTS != 0), "config") }?;
    let made = parent.members.split(place.map(|it| it.0 as u64), place.map_or(0, |it| it.1))?;
    let Some(members) = made else { return Ok(team::INVALID) };
    let team = Arc::new(Team { members, contexts: contexts.first().copied().unwrap_or(0) });
    let handle = Arc::as_ptr(&team) as TeamHandle;
    locked(&running()?.teams).insert(handle, team);
    Ok(handle)
}

fn create_context(job: &Job, handle: TeamHandle) -> Option<ContextHandle> {
    let team = match handle {
        team::WORLD => job.world.clone(),
        team::SHARED => job.shared.clone(),
        _ => locked(&job.teams).get(&handle)?.clone(),
    };
    let mut contexts = locked(&job.contexts);
    let has_room = contexts.len() < 16 * MAX_STREAMS
        && contexts.values().filter(|it| it.has_own_stream()).count() < MAX_STREAMS;
    let stream = has_room.then(|| sateen::Context::new(&team.members).ok()).flatten();
    let context = Arc::new(Context::new(team, handle, stream));
    let handle = Arc::as_ptr(&context) as ContextHandle;
    contexts.insert(handle, context);
    Some(handle)
}

calls!(
    fn shmem_team_my_pe(team: TeamHandle) -> c_int {
        Ok(running()?.team(team).map_or(-1, |team| team.members.rank() as c_int))
    }

    fn shmem_team_n_pes(team: TeamHandle) -> c_int {
        Ok(running()?.team(team).map_or(-1, |team| team.members.size() as c_int))
    }

    fn shmem_team_get_config(team: TeamHandle, config_mask: c_long, config: *mut Config) -> c_int {
        match running()?.team(team).filter(|_| config_mask & !NUM_CONTEXTS == 0) {
            Some(team) if config_mask != 0 && !config.is_null() => {
                output(config, team.contexts, "config").map(|()| 0)
            }
            Some(_) if config_mask == 0 => Ok(0),
            _ => Ok(-1),
        }
    }

    fn shmem_team_translate_pe(
        src_team: TeamHandle,
        src_pe: c_int,
        dest_team: TeamHandle,
    ) -> c_int {
        let job = running()?;
        let pe = job.team(src_team).and_then(|team| team.world_pe(src_pe).ok());
        Ok(pe.and_then(|pe| job.team(dest_team)?.members.rank_of(pe)).map_or(-1, |pe| pe as c_int))
    }

    fn shmem_team_split_strided(
        parent_team: TeamHandle,
        start: c_int,
        stride: c_int,
        size: c_int,
        config: *const Config,
        config_mask: c_long,
        new_team: *mut TeamHandle,
    ) -> c_int {
        output(new_team, team::INVALID, "new_team")?;
        let Some(parent) = running()?.team(parent_team) else { return Ok(-1) };
        let [start, stride, size] =
            [start, if size == 1 { 1 } else { stride }, size].map(i64::from);
        let members = 0..parent.members.size() as i64;
        if size < 1
            || stride == 0
            || !members.contains(&start)
            || !members.contains(&(start + (size - 1) * stride))
        {
            return Ok(-1);
        }
        let distance = parent.members.rank() as i64 - start;
        let key =
            Some(distance / stride).filter(|key| distance % stride == 0 && (0..size).contains(key));
        output(new_team, split(parent, key.map(|key| (0, key)), (config, config_mask))?, "new_team")
            .map(|()| 0)
    }

    fn shmem_team_split_2d(
        parent_team: TeamHandle,
        xrange: c_int,
        xaxis_config: *const Config,
        xaxis_mask: c_long,
        xaxis_team: *mut TeamHandle,
        yaxis_config: *const Config,
        yaxis_mask: c_long,
        yaxis_team: *mut TeamHandle,
    ) -> c_int {
        output(xaxis_team, team::INVALID, "xaxis_team")?;
        output(yaxis_team, team::INVALID, "yaxis_team")?;
        let Some(parent) = running()?.team(parent_team).filter(|_| xrange >= 1) else {
            return Ok(-1);
        };
        let pe = parent.members.rank() as i64;
        let (x, y) = (pe % i64::from(xrange), pe / i64::from(xrange));
        output(xaxis_team, split(parent, Some((y, x)), (xaxis_config, xaxis_mask))?, "xaxis_team")?;
        output(yaxis_team, split(parent, Some((x, y)), (yaxis_config, yaxis_mask))?, "yaxis_team")
            .map(|()| 0)
    }

    fn shmem_team_destroy(team: TeamHandle) {
        let Some(job) = if_running().filter(|_| team != team::INVALID) else { return Ok(()) };
        let Some(made) = locked(&job.teams).remove(&team) else {
            refuse!("the team is predefined, or has been destroyed already");
        };
        let contexts: Vec<_> =
            locked(&job.contexts).extract_if(|_, it| it.team_handle == team).collect();
        contexts.iter().try_for_each(|(_, context)| context.quiet())?;
        Ok(made.members.barrier()?)
    }

    fn shmem_ctx_create(options: c_long, ctx: *mut ContextHandle) -> c_int {
        Ok(shmem_team_create_ctx(team::WORLD, options, ctx))
    }

    fn shmem_team_create_ctx(team: TeamHandle, _options: c_long, ctx: *mut ContextHandle) -> c_int {
        let made = create_context(running()?, team);
        output(ctx, made.unwrap_or(context::INVALID), "ctx").map(|()| made.map_or(-1, |_| 0))
    }

    fn shmem_ctx_destroy(ctx: ContextHandle) {
        let Some(job) = if_running().filter(|_| ctx != context::INVALID) else { return Ok(()) };
        let Some(made) = locked(&job.contexts).remove(&ctx) else {
            refuse!("the context is the default one, or has been destroyed already");
        };
        made.quiet()
    }

    fn shmem_ctx_get_team(ctx: ContextHandle, team: *mut TeamHandle) -> c_int {
        let handle = running()?.context(ctx).map(|context| context.team_handle).ok();
        output(team, handle.unwrap_or(team::INVALID), "team").map(|()| handle.map_or(-1, |_| 0))
    }
);
