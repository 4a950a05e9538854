"""Rendering self-contained HTML pages from Jinja templates."""

import base64

import jinja2


def render_page(package: str, template_name: str, **context: object) -> bytes:
    """Return the file `template_name` of `package`, rendered with the variables `context`, as UTF-8.

    Text is HTML-escaped. In the template, `content | data_url(media_type)` embeds bytes as a data URL.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package, "."), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["data_url"] = _encode_data_url
    return environment.get_template(template_name).render(context).encode(errors="backslashreplace")


def _encode_data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
