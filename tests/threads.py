from concurrent.futures import ThreadPoolExecutor


def on_new_thread(work, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments).result()
