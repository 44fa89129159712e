//! A PMI-1 server that never blocks, with the all-gather extension of
//! [`sateen_transport::bootstrap::pmi_line`]. It also starts programs built with MPICH.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags};
use sateen_transport::bootstrap::pmi_line::{field, from_hex};

const MAX_REQUEST: usize = 1 << 20;

/// The launcher's end of every rank's socket.
pub struct Server {
    clients: Vec<Client>,
    store: HashMap<String, String>,
    /// The first rank to have exited. No collective can complete without it.
    exited: Option<usize>,
    /// Ranks that asked for the job's end, with the status they gave.
    aborts: Vec<(usize, u8)>,
}

#[derive(Default)]
struct Client {
    socket: Option<UnixStream>,
    received: Vec<u8>,
    unsent: Vec<u8>,
    waiting: Option<Collective>,
}

enum Collective {
    Barrier,
    AllGather(Vec<u8>),
}

impl Collective {
    fn reply(&self) -> &'static str {
        match self {
            Self::Barrier => "barrier_out",
            Self::AllGather(_) => "all_gather_result",
        }
    }

    fn contribution(&self) -> Option<&[u8]> {
        match self {
            Self::Barrier => None,
            Self::AllGather(bytes) => Some(bytes),
        }
    }
}

impl Server {
    /// Takes a socket for each rank, in their order.
    pub fn new(sockets: Vec<UnixStream>) -> io::Result<Self> {
        let all_on_one_host = format!("(vector,(0,1,{}))", sockets.len());
        let store = HashMap::from([("PMI_process_mapping".to_owned(), all_on_one_host)]);
        let client = |socket: UnixStream| {
            socket.set_nonblocking(true)?;
            Ok(Client { socket: Some(socket), ..Client::default() })
        };
        let clients = sockets.into_iter().map(client).collect::<io::Result<_>>()?;
        Ok(Self { clients, store, exited: None, aborts: Vec::new() })
    }

    /// The sockets to wait on, each with its rank.
    pub fn interests(&self) -> impl Iterator<Item = (usize, PollFd<'_>)> {
        self.clients.iter().enumerate().filter_map(|(rank, client)| {
            let wanted = if client.unsent.is_empty() { PollFlags::IN } else { PollFlags::OUT };
            Some((rank, PollFd::new(client.socket.as_ref()?, wanted)))
        })
    }

    /// Does what a rank's socket is ready for.
    pub fn serve(&mut self, rank: usize) {
        self.clients[rank].receive();
        while let Some(request) = self.clients[rank].next_request() {
            if let Some(reply) = self.answer(rank, &request) {
                self.clients[rank].unsent.extend(format!("cmd={reply}\n").bytes());
            }
        }
        self.clients[rank].send();
        self.settle_collective();
    }

    /// Fails the collectives that wait now or later.
    pub fn rank_exited(&mut self, rank: usize) {
        self.exited.get_or_insert(rank);
        self.settle_collective();
    }

    /// The ranks that have asked for the job's end since the last call, with their statuses.
    pub fn take_aborts(&mut self) -> Vec<(usize, u8)> {
        std::mem::take(&mut self.aborts)
    }

    fn answer(&mut self, rank: usize, request: &str) -> Option<String> {
        let argument = |key| field(request, key).unwrap_or_default();
        Some(match argument("cmd") {
            "init" => "response_to_init pmi_version=1 pmi_subversion=1 rc=0 all_gather=1".into(),
            "get_maxes" => "maxes kvsname_max=256 keylen_max=64 vallen_max=1024".into(),
            "get_appnum" => "appnum appnum=0".into(),
            "get_universe_size" => format!("universe_size size={}", self.clients.len()),
            "get_my_kvsname" => format!("my_kvsname kvsname=sateen_{}", std::process::id()),
            "put" => {
                self.store.insert(argument("key").into(), argument("value").into());
                "put_result rc=0 msg=success".into()
            }
            "get" => match self.store.get(argument("key")) {
                Some(value) => format!("get_result rc=0 msg=success value={value}"),
                None => "get_result rc=-1 msg=key_not_found value=unknown".into(),
            },
            "barrier_in" => {
                self.clients[rank].waiting = Some(Collective::Barrier);
                return None;
            }
            "all_gather" => match from_hex(argument("value")) {
                Some(bytes) => {
                    self.clients[rank].waiting = Some(Collective::AllGather(bytes));
                    return None;
                }
                None => "all_gather_result rc=-1 msg=the_value_is_not_hexadecimal".into(),
            },
            "abort" => {
                let status: i32 = argument("exitcode").parse().unwrap_or(1);
                // A status such as 256 must not pass for success.
                self.aborts.push((rank, (status as u8).max((status != 0).into())));
                return None;
            }
            "finalize" => "finalize_ack".into(),
            _ => "error rc=-1 msg=unknown_command".into(),
        })
    }

    /// Answers the ranks that wait, once all have arrived or one never can.
    fn settle_collective(&mut self) {
        let waiting = || self.clients.iter().filter_map(|client| client.waiting.as_ref());
        let result = if let Some(rank) = self.exited {
            format!("rc=-1 exited={rank}\n").into_bytes()
        } else if waiting().count() < self.clients.len() {
            return;
        } else {
            let parts: Vec<_> = waiting().map(Collective::contribution).collect();
            if parts.iter().any(|part| part.map(<[u8]>::len) != parts[0].map(<[u8]>::len)) {
                b"rc=-1 msg=the_ranks_disagree_on_the_call_or_its_length\n".to_vec()
            } else {
                let all = parts.into_iter().flatten().collect::<Vec<_>>().concat();
                [format!("rc=0 bytes={}\n", all.len()).into_bytes(), all].concat()
            }
        };
        for client in &mut self.clients {
            if let Some(collective) = client.waiting.take() {
                client.unsent.extend(format!("cmd={} ", collective.reply()).bytes());
                client.unsent.extend_from_slice(&result);
                client.send();
            }
        }
    }
}

impl Client {
    fn receive(&mut self) {
        let Some(socket) = &mut self.socket else { return };
        let mut chunk = [0; 4096];
        match socket.read(&mut chunk) {
            Ok(count) if count > 0 && self.received.len() < MAX_REQUEST => {
                self.received.extend_from_slice(&chunk[..count]);
            }
            Err(cause) if is_passing(&cause) => {}
            _ => self.socket = None,
        }
    }

    fn next_request(&mut self) -> Option<String> {
        let end = self.received.iter().position(|&byte| byte == b'\n')?;
        Some(String::from_utf8_lossy(self.received.drain(..=end).as_slice()).into_owned())
    }

    fn send(&mut self) {
        let Some(socket) = self.socket.as_mut().filter(|_| !self.unsent.is_empty()) else { return };
        match socket.write(&self.unsent) {
            Ok(count) => self.unsent = self.unsent.split_off(count),
            Err(cause) if is_passing(&cause) => {}
            Err(_) => self.socket = None,
        }
    }
}

fn is_passing(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
