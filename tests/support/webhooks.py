"""The headers with which a webhook's sender proves that it knows the secret."""

import hmac

SECRET = "correct horse"


BEARER = {"Authorization": f"Bearer {SECRET}"}


def signed(body, delivery, secret=SECRET):
    signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
    return {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": delivery}
