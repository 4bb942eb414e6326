// The page's data, as client/report/page/*.c writes it. Times are ns from the recording's start. A name is a place in
// `texts`, and a thread one in `threads`; -1 is none.

/** Where a table's columns are in the packed bytes. */
interface PackedTable { count: number; offset: number; columns: string[] }

type Table<Column extends string> = { count: number } & Record<Column, Float64Array>;
type Spans<Column extends string = never> = Table<Column | 'start' | 'end'>;

interface Tables {
    functions: Table<'name' | 'library' | 'kind'>;
    /** A caller comes before what it calls, and the first is the empty path. */
    paths: Table<'caller' | 'function'>;
    /** Of a comparison: each path's own weight in one run. */
    weights: Table<'before' | 'after'>;
    /** By thread, then event, then time. */
    samples: Table<'thread' | 'event' | 'time' | 'path' | 'weight'>;
    states: Spans<'thread' | 'state' | 'cpu' | 'waker' | 'where'>;
    slices: Spans<'thread' | 'name' | 'depth' | 'whole'>;
    messages: Spans<'thread' | 'name' | 'inferred' | 'merged' | 'whole'>;
    calls: Spans<'thread' | 'name' | 'server' | 'received' | 'replied' | 'outcome'>;
    /**
     * A frame is on `thread` until `handedOver`, and then on `renderer` until `done`. It was meant to last from
     * `expected` to `deadline`, which are equal if that is unknown. `cause` is as in client/model/jank.h.
     */
    frames: Spans<
        | 'thread'
        | 'handedOver'
        | 'done'
        | 'renderer'
        | 'budget'
        | 'group'
        | 'late'
        | 'judgement'
        | 'expected'
        | 'deadline'
        | 'cause'
        | 'jank'
    >;
    runs: Spans<'cpu' | 'thread'>;
    asyncs: Spans<'pid' | 'name' | 'track'>;
    instants: Spans<'thread' | 'name'>;
    gaps: Spans;
    points: Table<'series' | 'start' | 'value'>;
}

interface ThreadFacts { pid: number; tid: number; name: string; process: string; selected: boolean }
interface EventFacts {
    name: string; unit: string; frequency: number; offCpu: boolean; timed: boolean; wall: boolean; unsampled: number;
}
/** `pid` is 0 for what belongs to the device. `most` is 0 if unknown. */
interface SeriesFacts { name: string; unit: string; pid: number; most: number }

/** `frequency` is a place in `series`, which one cluster shares. `class` is little, middle, big or empty. */
interface CpuFacts { class: string; frequency: number }

/** Time on one thread, or with -1 on all of the process `pid`, or without that on all that are selected. */
interface Part {
    thread: number;
    start: number;
    end: number;
    pid?: number;
    /** The thread whose call it serves. */
    caller?: number;
    /** What the time went on, if no thread had it. */
    elsewhere?: string;
}

/** As from `explain --json`, with an empty text for null. `cores` are those of its running parts. */
interface Finding {
    kind: string;
    count: number;
    ns: number;
    heading: string;
    text: string;
    evidence: string;
    contrast: string;
    allocation: string;
    advice: string;
    command: string;
    cores: { class: string; ns: number; average_khz?: number | null }[];
    worst: (Part & { kind: string; name: string }) | null;
}

interface Change {
    name: string;
    library?: string;
    measure?: string | null;
    unit?: string;
    before: number | null;
    after: number | null;
    change: number | null;
    margin: number | null;
    percent: number | null;
    steadied_percent?: number | null;
    result: string;
    regression: boolean;
}

/** As from `diff --json`. */
interface Comparison {
    outcome: string | null;
    summary: string;
    notes: string[];
    unit: string;
    problems: { message: string; allowed: boolean }[];
    total: Change | null;
    functions: Change[];
    messages: Change[];
    frames: Change[];
    startup: Change[];
    jank: Change[];
    marks: Change[];
    sections: Change[];
    binder: Change[];
    memory: Change[];
    why: { text: string }[];
}

interface PageData {
    title: string;
    facts: string[];
    texts: string[];
    packed: string;
    tables: Record<string, PackedTable>;
    /** A comparison has this, and none of what follows. */
    comparison?: Comparison;
    quality: { trusted: boolean; problems: string[]; notes: string[] };
    headlines: string[];
    findings: Finding[];
    app: { pid: number; reason: string } | null;
    start: number;
    end: number;
    events: EventFacts[];
    unsampledPath: number;
    firstEvent: number;
    /** From --time, or empty. */
    firstTime: string;
    /** What would record the stacks of waits; empty if they were recorded, or cannot be. */
    waitsNeed: string;
    /** From --frames, or 0. */
    frameCount: number;
    threads: ThreadFacts[];
    series: SeriesFacts[];
    cpus: CpuFacts[];
}

/** What the user can point at, and choose. */
interface Choice {
    /** Names it in the address. */
    key: string;
    /** Of a finding: the key of the frame or call that it chooses. */
    origin?: string;
    kind: 'all' | 'thread' | 'range' | 'item';
    title: string;
    details: string[];
    start: number;
    end: number;
    /** One after another, from `start` to `end`. */
    parts: Part[];
    /** Its row in `calls`, if it is one. */
    call?: number;
}

declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
    constructor(format: 'deflate');
}
