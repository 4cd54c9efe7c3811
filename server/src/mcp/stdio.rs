//! MCP on standard input and output.
//!
//! Requests run one at a time, in the order they came. So a read sees the write sent before it,
//! and the end of input is noticed only once every request has its answer.

use std::io;
use std::sync::Arc;

use cartographer_schemas::config::Profile;
use cartographer_schemas::event::Transport as Via;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioReader, stdio_pipes};
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{AsyncWrite, AsyncWriteExt, BufReader};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};

use super::Handler;
use super::lines::Line;
use crate::{Error, Lifetime, Session, Settings, local_caller};

/// Replies that the client has not taken yet. A client may send a long burst before it reads.
const UNSENT_BYTES_MAX: usize = 64 << 20;

/// Serves a KB until input ends or a signal arrives, then drains its projections.
pub fn serve_stdio(settings: Settings, profile: Profile) -> Result<(), Error> {
    let broken = |error: io::Error| {
        Error::unavailable(
            format!("stdio cannot be served: {error}"),
            "Start it from an MCP client.",
        )
    };
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(broken)?;
    let session = Arc::new(Session::open(settings, Lifetime::Server)?);
    let served = runtime.block_on(serve(session.clone(), profile));
    // A read of a terminal or socket cannot be cancelled, so do not wait for it.
    runtime.shutdown_background();
    session.close().and(served.map_err(broken))
}

async fn serve(session: Arc<Session>, profile: Profile) -> io::Result<()> {
    let [mut interrupt, mut terminate, mut hangup] = [
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    ];
    let (failure, failed) = oneshot::channel();
    let starting = session.clone();
    std::thread::spawn(move || starting.fails_to_start().then(|| failure.send(())));
    let (input, output) = stdio_pipes();
    let (replies, queue) = mpsc::unbounded_channel();
    let (unsent, stop) = (watch::Sender::new(0), watch::Sender::new(false));
    let transport = Stdio {
        input: BufReader::with_capacity(64 << 10, input),
        line: Line::default(),
        replies,
        unsent: unsent.clone(),
        stop: stop.subscribe(),
        is_answering: false,
    };
    let handler = Handler { session, profile, caller: local_caller(Via::Stdio, None) };
    // A client that leaves before the handshake is no error.
    tokio::spawn(async move { handler.serve(transport).await.ok()?.waiting().await.ok() });
    let mut writing = std::pin::pin!(write_replies(output, queue, unsent));
    tokio::select! {
        written = &mut writing => return written,
        Ok(()) = failed => {}
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    stop.send_replace(true);
    tokio::time::timeout(std::time::Duration::from_secs(10), writing).await.unwrap_or(Ok(()))
}

async fn write_replies(
    mut output: impl AsyncWrite + Unpin,
    mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
    unsent: watch::Sender<usize>,
) -> io::Result<()> {
    while let Some(reply) = queue.recv().await {
        match async { output.write_all(&reply).await.and(output.flush().await) }.await {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
        unsent.send_modify(|bytes| *bytes -= reply.len());
    }
    Ok(())
}

struct Stdio {
    input: BufReader<StdioReader>,
    line: Line,
    replies: mpsc::UnboundedSender<Vec<u8>>,
    unsent: watch::Sender<usize>,
    stop: watch::Receiver<bool>,
    is_answering: bool,
}

impl Stdio {
    fn queue(&self, message: &impl serde::Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.unsent.send_modify(|bytes| *bytes += line.len());
        self.replies.send(line).map_err(io::Error::other)
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.is_answering &=
            !matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        std::future::ready(self.queue(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.is_answering {
            // rmcp drops this future to send the answer, and then asks again.
            std::future::pending::<()>().await;
        }
        loop {
            self.unsent.subscribe().wait_for(|bytes| *bytes < UNSENT_BYTES_MAX).await.ok()?;
            let line = tokio::select! {
                biased;
                _ = self.stop.wait_for(|stop| *stop) => return None,
                line = self.line.read(&mut self.input) => line.ok()??,
            };
            match line.parse() {
                Ok(Some(
                    message @ (JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_)),
                )) => {
                    self.is_answering = matches!(message, JsonRpcMessage::Request(_));
                    return Some(message);
                }
                Ok(_) => {}
                Err(refusal) => self.queue(&refusal).ok()?,
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
