//! A bounded, incremental decoder of server-sent events.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};

use crate::HttpError;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// One event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    /// Its type; empty if it has none, which means `message`.
    pub name: Bytes,
    /// Its data lines, joined by line feeds.
    pub data: Bytes,
}

/// Turns chunks that are split anywhere into events. A line within one chunk is not copied.
#[derive(Debug, Default)]
pub struct Decoder {
    limit: usize,
    unread: Bytes,
    /// The start of a line whose end has not come.
    partial: BytesMut,
    follows_cr: bool,
    is_past_bom: bool,
    name: Bytes,
    data: Option<Bytes>,
    id: Option<Bytes>,
    last_id: Option<Bytes>,
    retry: Option<Duration>,
}

impl Decoder {
    /// A decoder that refuses an event of more than `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// Adds the stream's next bytes.
    pub fn push(&mut self, chunk: Bytes) {
        self.unread = join(std::mem::take(&mut self.unread), &[], chunk);
    }

    /// The next event with data, if all of it has been pushed.
    pub fn next_event(&mut self) -> Result<Option<Event>, HttpError> {
        while let Some(line) = self.next_line()? {
            if !line.is_empty() {
                self.read_field(line);
                continue;
            }
            if let Some(id) = self.id.take() {
                self.last_id = Some(Bytes::copy_from_slice(&id)).filter(|id| !id.is_empty());
            }
            if let Some(event) = self.take_event() {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    /// At the end of a stream, the event that no blank line closed. It may be cut short.
    ///
    /// The decoder is then ready for a stream that resumes this one.
    pub fn finish(&mut self) -> Option<Event> {
        let line = self.partial.split().freeze();
        self.read_field(line);
        let event = self.take_event();
        *self = Self { last_id: self.last_id.take(), retry: self.retry, ..Self::new(self.limit) };
        event
    }

    /// The id to resume from.
    pub fn last_id(&self) -> Option<&Bytes> {
        self.last_id.as_ref()
    }

    /// How long the server wants a client to wait before it reconnects.
    pub fn retry(&self) -> Option<Duration> {
        self.retry
    }

    /// The size of the event that is not complete yet.
    pub(crate) fn buffered(&self) -> usize {
        let fields = [self.data.as_ref(), self.id.as_ref(), Some(&self.name)];
        fields.into_iter().flatten().map(Bytes::len).sum::<usize>() + self.partial.len()
    }

    fn next_line(&mut self) -> Result<Option<Bytes>, HttpError> {
        if !self.unread.is_empty()
            && std::mem::take(&mut self.follows_cr)
            && self.unread[0] == b'\n'
        {
            self.unread.advance(1);
        }
        let end = memchr::memchr2(b'\n', b'\r', &self.unread);
        let piece = self.unread.split_to(end.unwrap_or(self.unread.len()));
        if self.data.as_ref().map_or(0, Bytes::len) + self.partial.len() + piece.len() > self.limit
        {
            return Err(HttpError::TooLarge(self.limit));
        }
        if end.is_none() {
            self.partial.extend_from_slice(&piece);
            return Ok(None);
        }
        self.follows_cr = self.unread.get_u8() == b'\r';
        let mut line = join(std::mem::take(&mut self.partial).freeze(), &[], piece);
        if !std::mem::replace(&mut self.is_past_bom, true) && line.starts_with(BOM) {
            line.advance(BOM.len());
        }
        Ok(Some(line))
    }

    fn read_field(&mut self, mut value: Bytes) {
        let field = value.split_to(memchr::memchr(b':', &value).unwrap_or(value.len()));
        value.advance(if value.starts_with(b": ") { 2 } else { value.len().min(1) });
        match &*field {
            b"event" => self.name = value,
            b"id" if !value.contains(&0) => self.id = Some(value),
            b"data" => {
                self.data = Some(match self.data.take() {
                    Some(earlier) => join(earlier, b"\n", value),
                    None => value,
                });
            }
            b"retry" => {
                let digits = std::str::from_utf8(&value).ok().filter(|text| !text.starts_with('+'));
                let millis = digits.and_then(|digits| digits.parse().ok());
                self.retry = millis.map(Duration::from_millis).or(self.retry);
            }
            _ => {}
        }
    }

    fn take_event(&mut self) -> Option<Event> {
        let name = std::mem::take(&mut self.name);
        self.data.take().map(|data| Event { name, data })
    }
}

/// Appends in place when `head` is not shared, so that repeated joins take linear time.
fn join(head: Bytes, separator: &[u8], tail: Bytes) -> Bytes {
    if head.is_empty() && separator.is_empty() {
        return tail;
    }
    let mut joined = BytesMut::from(head);
    joined.extend_from_slice(separator);
    joined.extend_from_slice(&tail);
    joined.freeze()
}
