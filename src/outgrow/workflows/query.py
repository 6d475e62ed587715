"""`query`: ask a black box about a folder of images, paying once for each."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from platformdirs import user_data_path

from outgrow import progress
from outgrow.arrays.representatives import spread_out
from outgrow.blackbox.apis import make_service
from outgrow.blackbox.apis.function import Function
from outgrow.blackbox.client import Client
from outgrow.blackbox.failures import Unreadable
from outgrow.blackbox.journal import Journal
from outgrow.blackbox.scheduler import RequestOptions
from outgrow.blackbox.service import Answer, Service
from outgrow.blackbox.suggestions import explain
from outgrow.blackbox.table import answers_table
from outgrow.data.answers.class_list import Lines, read_classes
from outgrow.data.answers.fields import check_scale
from outgrow.data.images.pictures import Images, ImagesLike, Picture, read_images
from outgrow.data.tables.cell_text import write_csv
from outgrow.encoders.devices import find_device
from outgrow.encoders.encoder import SECOND_ENCODER, second_encoder
from outgrow.encoders.features import Embedder
from outgrow.errors import InputError
from outgrow.util.validation import build, refuse_unknown
from outgrow.workflows.shared.output_files import own_output

CONCURRENCY = 8


@dataclass(frozen=True)
class Query:
    answers: pd.DataFrame = field(repr=False)  # what `adapt` takes as its predictions
    failures: dict[str, str]  # reasons, by image
    address: str
    images: int
    known: int  # distinct images that the journal had already answered
    asked: int  # distinct images asked about now, or in a dry run, to ask about
    requests: int  # retries included; in a dry run, without any


def query(
    images: ImagesLike,
    api: str | Callable[..., Any],
    endpoint: str | os.PathLike[str] = "",
    *,
    out: str | os.PathLike[str] | None = None,
    classes: Lines | None = None,
    budget: int | None = None,
    dry_run: bool = False,
    journal: str | os.PathLike[str] | None = None,
    key_env: str | None = None,
    allow_http: bool = False,
    scores: str | None = None,
    concurrency: int | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
    timeout: float = 60,
    retries: int = 10,
    encoder: str | Path = SECOND_ENCODER,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    **more_settings: Any,
) -> Query:
    """Ask `api` about each image that the journal has no answer for, and write all the answers to `out`.

    `api` is an API's name, or a callable that takes a PIL image. A callable's `endpoint` is any name for its model.
    `encoder` spreads a `budget` over the kinds of image. The API's own settings go in `settings`, or as keywords.
    `scores` is `probability`, `percent` or `logit`. Without it, the scale is inferred from the replies.
    """
    check_scale(scores)
    listed = None if classes is None else read_classes(classes)
    shared = {
        "endpoint": str(endpoint),
        "classes": listed,
        "timeout": timeout,
        "key_env": key_env,
        "allow_http": allow_http,
    }
    own = {**(settings or {}), **more_settings}
    if callable(api):
        refuse_unknown("A callable", own, [])
        if not endpoint and (out or journal):
            raise InputError("Name the callable's model with endpoint='...', to keep its answers apart from another's.")
        service: Service = build(Function, {**shared, "function": api})
        api_name = "callable"
    else:
        service = make_service(api, shared, own)
        api_name = api
    if concurrency is None:
        concurrency = 1 if api_name in ("callable", "onnx") else CONCURRENCY  # a callable may not be safe in threads
    options = _request_options(service, concurrency, batch_size, rate, retries)
    if budget is not None and budget < 0:
        raise InputError(f"--budget cannot be {budget}. Give the most images to ask about, which is 0 or more.")
    out = None if out is None else _checked_out(Path(out))
    found = read_images(images)

    # Nothing would tell an unnamed callable's answers from another's, so its journal stays in memory.
    is_unnamed_callable = callable(api) and not service.endpoint
    path = None if is_unnamed_callable else _journal_path(journal, out, dry_run)
    with Journal(path, api_name, service, dry_run) as record:
        sent = record.sent()
        distinct = {picture.digest: picture for picture in found.pictures}
        answered = _answered(record, [digest for digest in distinct if digest in sent])
        # Images that failed before go last, and cost no more of the budget.
        failed_before = [picture for digest, picture in distinct.items() if digest in sent and digest not in answered]
        new = [picture for digest, picture in distinct.items() if digest not in sent]
        new_to_ask = len(new)
        if budget is not None:
            new_to_ask = min(new_to_ask, max(budget - len(sent), 0))
        if new and not sent and not record.is_empty():
            progress.message(
                f"{path} has answers from another endpoint or other settings. They are not used or counted."
            )
        asked = new_to_ask + len(failed_before)
        plan = Query(
            answers=answers_table([], None),
            failures=found.skipped,
            address=service.address,
            images=len(found),
            known=len(answered),
            asked=asked,
            requests=math.ceil(asked / options.batch_size),
        )
        if dry_run:
            return plan

        if 0 < new_to_ask < len(new):
            found, new = _choose_varied(found, sent, new_to_ask, encoder, device)
        to_ask = new[:new_to_ask] + failed_before
        client = Client(service, record, options, answered_before=bool(answered))
        try:
            if to_ask:
                client.ask_all(to_ask)
        finally:
            table = answers_table(_answers(record, found), listed, scores, service.score_name())
            _write_answers(table, out, record)
    failures = {p.name: client.failures[p.digest] for p in found.pictures if p.digest in client.failures}
    return replace(plan, answers=table, failures=found.skipped | failures, requests=client.scheduler.requests)


def _request_options(
    service: Service, concurrency: int, batch_size: int | None, rate: float | None, retries: int
) -> RequestOptions:
    if batch_size is None:
        batch_size = service.BATCH
    if rate is None:
        rate = service.RATE
    batch_size = min(batch_size, service.MAX_BATCH)
    return build(
        RequestOptions, {"concurrency": concurrency, "batch_size": batch_size, "rate": rate, "retries": retries}
    )


def _write_answers(table: pd.DataFrame, out: Path | None, journal: Journal) -> None:
    if table.empty:
        return
    if table["label"].isna().all():
        progress.message(
            "No reply has a label. If they should have, correct --set answer and run again. "
            "The replies are in the journal, so they are not requested again."
        )
    if out:
        with own_output(out, "query", journal) as staging:
            write_csv(table, staging)


def _answered(journal: Journal, digests: Iterable[str]) -> set[str]:
    """The digests that have an answer.

    Raises if the present settings cannot read replies that earlier settings could, before any more are paid for.
    """
    answered = set()
    versions = set()
    misread = []
    example = None
    for digest in digests:
        entry = journal.entry(digest)
        if entry is None:
            continue
        if isinstance(entry.outcome, Answer):
            answered.add(digest)
            versions.add(entry.outcome.version)
        elif entry.accepted_under_other_settings:
            misread.append(digest)
            example = example or entry
    if not journal.dry_run:
        for version in versions:
            journal.check_version(version)
    if example is None:
        return answered
    ending = f"These settings fail on {len(misread):,} of the journal's replies, so nothing was sent."
    ending += " Check --classes and the --set values."
    surely_the_settings = isinstance(example.outcome, Unreadable) and len(misread) > max(len(answered), 1)
    if not (journal.dry_run or surely_the_settings):
        journal.mark_read(misread)
        ending += " If they are right and those replies are faulty, run the same command to ask for them again."
    raise explain(Unreadable(str(example.outcome), example.reply), journal.service, ending)


def _answers(journal: Journal, images: Images) -> Iterator[tuple[str, Answer]]:
    for picture in images.pictures:
        entry = journal.entry(picture.digest)
        if entry and isinstance(entry.outcome, Answer):
            yield picture.name, entry.outcome


def _checked_out(out: Path) -> Path:
    if out.is_dir() or out.suffix.lower() != ".csv":
        raise InputError(f"The answers cannot be written to {out}. Give --out a file name that ends in .csv.")
    return out


def _journal_path(journal: str | os.PathLike[str] | None, out: Path | None, dry_run: bool) -> Path | None:
    """Also makes the folders to write in. A dry run writes nothing, so it gets None if there is no journal yet."""
    if journal is not None:
        path = Path(journal)
        if out and path.resolve() == out.resolve():
            raise InputError(f"{out} cannot be both the answers and the journal. Change --out or --journal.")
    elif out:
        path = out.with_name(f"{out.name}.journal")
    else:
        path = user_data_path("outgrow") / "queries.journal"

    if dry_run:
        return path if path.exists() else None
    path.parent.mkdir(parents=True, exist_ok=True)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    return path


def _choose_varied(
    images: Images, sent: set[str], count: int, encoder: str | Path, device: str
) -> tuple[Images, list[Picture]]:
    """The images that can be decoded, and `count` of them that are unlike each other and those already sent."""
    images, (features,) = Embedder([second_encoder(encoder)], find_device(device))(images)
    # One row for each distinct image, in order of digest, so that renaming files does not change the choice.
    row_by_digest = {digest: row for row, digest in enumerate(images.digests)}
    rows = [row_by_digest[digest] for digest in sorted(row_by_digest)]
    distinct = [images.pictures[row] for row in rows]
    already_sent = [number for number, picture in enumerate(distinct) if picture.digest in sent]
    chosen = spread_out(features[rows], count, already_sent)
    return images, [distinct[number] for number in chosen]
