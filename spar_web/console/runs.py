"""The run list, one run, and the text of an agent call."""

from typing import Literal

from django.core.paginator import Paginator
from django.db.models import Prefetch
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_safe

from spar_web.console import standing
from tasks.models import AgentCall, Event, FollowUp, Item, Repository, Run
from tasks.operations.progress import lacks_worker

RUNS_A_PAGE = 30
ITEMS_A_PAGE = 20
PLAIN_TEXT = "text/plain; charset=utf-8"


@require_safe
def home(request: HttpRequest) -> HttpResponse:
    return redirect("runs")


@require_safe
def run_list(request: HttpRequest) -> HttpResponse:
    runs = Run.objects.select_related("repository").defer("repository__config_text").order_by("-pk")
    page = Paginator(runs, RUNS_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "standings": standing.standings(list(page)),
        "lacks_worker": lacks_worker(Item.objects.all()),
        "repository": None if page else Repository.objects.order_by("pk").first(),
    }
    return render(request, "console/runs.html", context)


@require_safe
def run_page(request: HttpRequest, run_id: int) -> HttpResponse:
    run = get_object_or_404(Run.objects.select_related("repository"), pk=run_id)
    calls = AgentCall.objects.defer("answer").order_by("pk")
    items = standing.items_by_urgency(run).prefetch_related(
        Prefetch("findings", to_attr="all_findings"),
        Prefetch("calls", calls, to_attr="all_calls"),
        Prefetch("events", Event.objects.order_by("pk"), to_attr="log"),
    )
    state = request.GET.get("state") if request.GET.get("state") in standing.URGENCY else None
    page = Paginator(items.filter(state=state) if state else items, ITEMS_A_PAGE).get_page(request.GET.get("page"))
    followups = FollowUp.objects.filter(item__runs=run).order_by("-state", "pk")
    context = {
        "run": run,
        "standing": standing.standings([run])[0],
        "spent": standing.spending(run),
        "lacks_worker": lacks_worker(run.items.all()),
        "state": state,
        "page": page,
        "followups": Paginator(followups, ITEMS_A_PAGE).get_page(request.GET.get("followups")),
        "triage_calls": calls.filter(wave__in={item.wave_id for item in page}),
    }
    return render(request, "console/run.html", context)


@require_safe
def call_text(request: HttpRequest, call_id: int, part: Literal["prompt", "transcript"]) -> HttpResponseBase:
    call = get_object_or_404(AgentCall.objects.only("pk"), pk=call_id)
    file = call.prompt_file if part == "prompt" else call.transcript_file
    try:
        return FileResponse(file.open("rb"), content_type=PLAIN_TEXT, filename=f"call-{call.pk}-{part}.txt")
    except FileNotFoundError:
        absent = f"This call has no {part} here. It has not started, or it ran with another SPAR_HOME.\n"
        return HttpResponse(absent, content_type=PLAIN_TEXT, status=404)
